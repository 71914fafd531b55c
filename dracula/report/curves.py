"""The spectra that the explorer draws: as observed, smoothed, and as the model rebuilds them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dracula.core.arrays import Array, row_slices, take
from dracula.data.rows import DRAWN_AT, are_objects
from dracula.model import Model
from dracula.plots.drawing.spectra import Frame
from dracula.plots.drawing.style import by_cluster
from dracula.plots.frames import flux_frame, matrix_frame
from dracula.prepare.continuum import continuum_of
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.report import packing

_MOST_COMPOSITES = 30


@dataclass
class Curves:
    """The curves of a model's training spectra, packed for the page."""

    model: Model
    spectra: SpectrumSet
    owners: Array
    """(spectra,) Each one's row of features; -1 for one of an object that has none."""

    @property
    def _is_rebuilt(self) -> bool:
        reduction, spectra = self.model.reduction, self.spectra
        return bool(reduction and reduction.reducer.reconstructs and (spectra.layout.transform or spectra.flux is None))

    @property
    def _has_typical(self) -> bool:
        """Whether each row of features has a spectrum of the model's, beside those that were observed."""
        return self.model.grouping is not None and are_objects(self.model.clusters.sample.rows)

    @property
    def _is_smoothed(self) -> bool:
        recipe = self.spectra.layout.recipe
        return self.spectra.binned is not None and recipe is not None and recipe.smooth_bins > 1

    @property
    def _is_from_matrix(self) -> bool:
        """The user's own flux may be in other units than the reconstruction, or on another grid."""
        return self._is_rebuilt and self.spectra.binned is None

    def frame(self) -> Frame:
        spectra, first = self.spectra, np.arange(1)
        if self._is_from_matrix:
            return matrix_frame(spectra.layout, spectra.layout.as_flux(take(spectra.matrix, first)).shape[1])
        frame = flux_frame(spectra, spectra.flux_of(first).shape[1])
        return frame if self._is_smoothed or spectra.binned is None else replace(frame, flux_name="Observed, binned")

    def costs(self, n_rows: int) -> Array:
        """(rows of features,) The values that each brings to the page."""
        layers = np.bincount(self.owners[self.owners >= 0], minlength=n_rows) * (
            1 + self._is_rebuilt + self._is_smoothed
        )
        return np.asarray((layers + self._has_typical) * len(packing.coarse(self.frame().x)))

    def described(self, shown: Array, places: Array) -> dict[str, Any]:
        """For the page: the spectra at some `places`, which are those of the `shown` rows."""
        frame = self.frame()
        parts = [self._layers(places[part]) for part in row_slices(len(places), len(frame.x))]
        layers = {name: packing.packed(np.concatenate([part[name] for part in parts])) for name in parts[0]}
        notes = [frame.lines_note]
        if (width := packing.bins_averaged(len(frame.x))) > 1:
            notes.append(f"Every {width} bins are averaged.")
        found: dict[str, Any] = {"x": packing.rounded(packing.coarse(frame.x)), "lines": frame.lines, "layers": layers}
        if self._has_typical and (typical := self.model.at_phase()).flux_of(shown[:1]).shape[1] == len(frame.x):
            layers["typical"] = packing.packed(typical.flux_of(shown))
            found["typicalName"] = f"the model's spectra at {typical.rows.meta[DRAWN_AT]:+g} d"
        found |= {"isFlux": self.spectra.is_flux, "composites": self._composites(layers, len(frame.x))}
        names = {"xLabel": frame.x_label, "yLabel": frame.y_label, "fluxName": frame.flux_name}
        found["isOnMatrix"] = abs(len(frame.x) - self.spectra.layout.n_columns) <= 1
        return found | names | {"note": " ".join(filter(None, notes))}

    def _composites(self, layers: dict[str, Any], width: int) -> list[str]:
        """Add each cluster's composite and its spread to the `layers`, and give the clusters' names."""
        if not self.model.grouping or (self._is_from_matrix and self.spectra.flux is not None):
            return []
        drawn = self.model.clusters.drawn(self.model.embedding().drawn(self.spectra))
        clusters = [one for one in by_cluster(self.model.labels[drawn.picked]) if one.is_group][:_MOST_COMPOSITES]
        if not clusters or drawn.flux.shape[1] != width:
            return []
        composites = [drawn.stack.composite(one.members) for one in clusters]
        layers["composite"] = packing.packed(np.array([one.flux for one in composites]))
        layers["spread"] = packing.packed(np.array([one.spread for one in composites]))
        return [one.name for one in clusters]

    def _layers(self, places: Array) -> dict[str, Array]:
        spectra = self.spectra
        if spectra.binned is None or spectra.flux is None:
            layers = {} if self._is_from_matrix else {"flux": spectra.flux_of(places)}
        else:
            layers = {"flux": take(spectra.flux, places)}
            layers |= {"observed": take(spectra.binned, places)} if self._is_smoothed else {}
        if self._is_rebuilt:
            values = take(spectra.matrix, places)
            with np.errstate(invalid="ignore"):
                own, rebuilt = self._rebuilt(places, values)
            layers["model"] = self._on_scale_of(layers["flux"], own, rebuilt) if layers else rebuilt
            layers.setdefault("flux", own)
        return {name: packing.coarse(values) for name, values in layers.items()}

    def _rebuilt(self, places: Array, values: Array) -> list[Array]:
        """Rows of the matrix as flux, and their reconstructions."""
        rebuilt = self.model.embedding().rebuilt(self.owners[places], self.spectra.rows[places], values)
        is_known = ~np.isnan(rebuilt).all(axis=1, keepdims=True)
        own, model = self.spectra.layout.with_models(values, np.where(is_known, rebuilt, values))
        return [own, np.where(is_known, model, np.nan)]

    def _on_scale_of(self, flux: Array, own: Array, rebuilt: Array) -> Array:
        """The reconstruction, with the continuum or the offset that the transform took from the flux."""
        recipe = self.spectra.layout.recipe
        if recipe and recipe.transform in WITHOUT_CONTINUUM:
            continuum = continuum_of(flux, recipe.continuum_bins)
            own, rebuilt = own * continuum, rebuilt * continuum
        # The flux is now a straight line in its own copy from the matrix.
        unknown = np.isnan(flux + own)
        x, y = np.ma.array(own, mask=unknown), np.ma.array(flux, mask=unknown)
        slope = (y.std(axis=1, keepdims=True) / x.std(axis=1, keepdims=True)).filled(1)
        return np.asarray(
            (y.mean(axis=1, keepdims=True) + slope * (rebuilt - x.mean(axis=1, keepdims=True))).filled(np.nan)
        )
