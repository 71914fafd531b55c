"""The shipped models together, and what they add to the typer's reading of a spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, row_windows
from dracula.core.stored import Stored
from dracula.data.kinds import KINDS
from dracula.data.redshifts import KnownRedshifts
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import HIGHEST_AGN
from dracula.identify.candidates import SCANNED_KINDS, BestCandidates, best_candidates
from dracula.identify.evidence import Evidence, FactorModels
from dracula.identify.grid import signal_to_noise
from dracula.identify.line_spectra import N_BINS, STEP
from dracula.identify.model import Typer
from dracula.identify.posterior import Posterior
from dracula.identify.refining import RedshiftTemplate
from dracula.identify.stars import StarModel
from dracula.identify.transients.models import TransientModels
from dracula.io.model_files import load_model
from dracula.nn.layers import Layers, dense

SHIPPED_MODELS = Path(__file__).with_name("models.npz")
HIGHEST_REDSHIFT = 5.0
STAR_COLUMNS = ("subclass", "letter_probability", "teff", "teff_error", "logg", "logg_error", "feh", "feh_error")
_FAINT = 3.0
"""The S/N in a bin of the typer's grid."""
_SCANNED = [KINDS.index(kind) for kind in SCANNED_KINDS]
_HAS_THAT_REDSHIFT = np.array([{"galaxy": 1, "quasar": 1, "transient": 0.85}.get(kind, 0) for kind in KINDS])
"""By the true kind, the chance that a sure fit of a galaxy gives its redshift. A transient has its host's."""


@dataclass(frozen=True)
class WeighedEvidence:
    """What the shipped models make of some spectra, before anything is decided. Each array has a line for each."""

    identifier: "Identifier"
    spectra: Sequence[Spectrum]
    evidence: Evidence
    by_kind: Array
    """(spectra, KINDS) The probabilities."""
    candidates: BestCandidates
    """If it is a galaxy or a quasar."""
    chance_of_redshift: Array
    """That the best of those is its redshift, whatever it is."""
    posterior: Posterior
    """The typer's, in which the kinds have these probabilities."""
    allowed: Array
    """(spectra, types) True for the types of the likeliest kind; or (types,) for those that the user assumes."""

    def star_columns(self, is_star: Array, shifts: Array) -> dict[str, Array]:
        """The stars' subclasses and parameters, with blanks for the others. `shifts` are ln(1 + z), in bins."""
        columns = blank_columns(len(is_star), STAR_COLUMNS)
        if is_star.any() and self.identifier.stars:
            flux = self.evidence.lines.flux[is_star]
            at_rest = row_windows(flux, shifts[is_star].round().astype(int), N_BINS, np.nan)
            for name, values in self.identifier.stars(at_rest).items():
                columns[name][is_star] = values
        return columns


@dataclass(eq=False)
class Identifier(Stored):
    """All that scripts/train_typer.py makes beside the typer."""

    models: FactorModels
    templates: dict[str, RedshiftTemplate] = field(metadata={"stored_as": "sharp"})
    """Of a galaxy, a quasar and a star."""
    kind_classifiers: list[Layers] = field(default_factory=list, metadata={"stored_as": "arbiters"})
    """Each gives the logits of the KINDS from the features of the `Evidence`."""
    stars: StarModel | None = None
    transients: TransientModels | None = None

    def kind_chances(self, features: Array) -> Array:
        """(spectra, KINDS)"""
        from scipy.special import softmax

        each = [softmax(dense(layers, features).astype(float), axis=1) for layers in self.kind_classifiers]
        return np.asarray(np.mean(each, axis=0))

    def weigh(
        self,
        typer: Typer,
        posterior: Posterior,
        spectra: Sequence[Spectrum],
        given: KnownRedshifts,
        *,
        flux: Array,
        assumed: Array | None,
    ) -> WeighedEvidence:
        """Of spectra in the observed frame, whose `flux` (spectra, bins) the typer read as the `posterior`.

        `assumed` (types,) is True for the types that the answer must be among. They are of one kind.
        """
        evidence = self.models.evidence(spectra, typer, posterior, given)
        chances = self.kind_chances(evidence.features)
        kind_of_types = np.array([KINDS.index(kind) for kind in typer.kinds])
        is_allowed = np.isin(range(len(KINDS)), kind_of_types[slice(None) if assumed is None else assumed])
        candidates = best_candidates(evidence.ranking, (chances + is_allowed)[:, _SCANNED].argmax(axis=1), given)
        by_kind = _without_guesses(chances, candidates, flux)
        kinds = (by_kind + 2 * is_allowed).argmax(axis=1)
        # Within each kind, the types keep the shares that the typer gave them.
        factors = (by_kind.clip(1e-12) / evidence.by_kind)[:, kind_of_types]
        return WeighedEvidence(
            self,
            spectra,
            evidence,
            by_kind,
            candidates,
            chance_of_redshift=candidates.chance * (chances @ _HAS_THAT_REDSHIFT),
            posterior=_reweighted(typer, posterior, factors, candidates),
            allowed=kinds[:, None] == kind_of_types if assumed is None else assumed,
        )


def _without_guesses(by_kind: Array, chosen: BestCandidates, flux: Array) -> Array:
    """A faint continuum is usually a galaxy's. But as far as its lines give no redshift, it is only noise."""
    is_faint = signal_to_noise(flux) < _FAINT
    found = by_kind.copy()
    moved_share = by_kind[:, _SCANNED] * (is_faint * (1 - chosen.chance - chosen.other_chance).clip(0))[:, None]
    found[:, _SCANNED] -= moved_share
    found[:, KINDS.index("noise")] += moved_share.sum(axis=1)
    return found


def _reweighted(typer: Typer, posterior: Posterior, factors: Array, chosen: BestCandidates) -> Posterior:
    """The typer's posterior, with each type's mass times its factor (spectra, types).

    Whether a quasar has the type AGN goes by its redshift alone.
    """
    mass, near, far = posterior.mass * factors[:, None].astype(np.float32), *map(typer.types.index, ("AGN", "quasar"))
    shifts = np.where(np.isfinite(chosen.shift) & ~chosen.is_contradicted, chosen.shift, chosen.free_shift)
    both = mass[:, :, near] + mass[:, :, far]
    is_near = (shifts * STEP <= np.log1p(HIGHEST_AGN))[:, None]
    mass[:, :, near], mass[:, :, far] = both * is_near, both * ~is_near
    return replace(posterior, mass=mass)


@cache
def shipped_identifier() -> Identifier:
    identifier: Identifier = load_model(SHIPPED_MODELS, "Install DRACULA again.")["model"]
    return identifier


def shipped_transient_models() -> TransientModels:
    models = shipped_identifier().transients
    assert models is not None
    return models


def blank_columns(count: int, names: Sequence[str]) -> dict[str, Array]:
    return {name: np.zeros(count, text.TEXT) if name == "subclass" else np.full(count, np.nan) for name in names}
