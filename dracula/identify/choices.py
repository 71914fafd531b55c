"""What a user may choose of the typing: the typer, the types and redshifts allowed, a host, a library, and lines."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.data.kinds import KINDS
from dracula.data.transient_types import UNKNOWN, squeezed, standard_name, types_of
from dracula.identify.identifier import HIGHEST_REDSHIFT, shipped_transient_models
from dracula.identify.model import Typer, shipped
from dracula.identify.transients.library import Library
from dracula.identify.transients.users_spectra import OwnHost, OwnLibrary
from dracula.io.source import Source
from dracula.prepare.new_spectra import ModelInput, NewSpectra
from dracula.prepare.recipe import Window
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.own_lines import Lines, checked_lines

_SHORTEST_MASKED = 2000
"""In Å. A window that ends under this was given in another unit."""


@dataclass(eq=False)
class Choices:
    """They hold for every spectrum."""

    own: Typer | None = None
    """Unset: the shipped models, which each worker reads for itself."""
    limits: Window | None = None
    """Of the redshift."""
    assumed: Array | None = None
    """(types,) True for those that the answer must be among."""
    host: OwnHost | None = None
    library: OwnLibrary | None = None
    lines: Lines = field(default_factory=dict)

    @property
    def typer(self) -> Typer:
        return self.own or shipped()

    @property
    def model_input(self) -> ModelInput:
        return replace(self.typer.grid.model_input, takes_pixels=self.own is None)

    def known_spectra(self) -> Library:
        """The shipped library, and then the user's."""
        return self.library.with_shipped if self.library else shipped_transient_models().library.expanded

    def may_match(self, library: Library) -> Array | bool:
        """(library,) Which are of the types that are assumed."""
        return self.assumed is None or library.among(*np.array(self.typer.types)[self.assumed].tolist())

    @property
    def narrows(self) -> bool:
        """Whether some answers are ruled out."""
        return self.assumed is not None or self.limits not in {None, (0, _highest_redshift(self.own))}

    @classmethod
    def of(
        cls,
        own: Typer | None,
        blank: Callable[[ModelInput], NewSpectra],
        *,
        redshift: Any = None,
        redshift_range: Any = None,
        type: str | None = None,
        host: Source | None = None,
        library: Source | None = None,
        lines: Lines | None = None,
    ) -> Self:
        """From a user's values. `blank` gives an input that has no spectra yet, to read the host and the library."""
        if redshift is not None and redshift_range is not None:
            raise InputError("give a redshift or a range of them, not both")
        if own and (host or library or lines):
            raise InputError("a host, a library or LINES goes with the shipped models; leave it out, or your own typer")
        plain = cls(own, _checked_limits(redshift_range, own), _types_named(type, own or shipped()) if type else None)

        def read(source: Source) -> tuple[SpectrumSet, Feedback]:
            new = blank(plain.model_input).add_files(source)
            return new.whole(), new.feedback

        return cls(
            own,
            plain.limits,
            plain.assumed,
            OwnHost.of(read(host)[0]) if host else None,
            OwnLibrary.of(*read(library)) if library else None,
            checked_lines(lines),
        )


def _highest_redshift(own: Typer | None) -> float:
    return own.grid.highest_redshift if own else HIGHEST_REDSHIFT


def _checked_limits(limits: Any, own: Typer | None) -> Window | None:
    if limits is None:
        return None
    highest = _highest_redshift(own)
    if np.shape(limits) != (2,) or not 0 <= limits[0] < limits[1] <= highest:
        raise InputError(f"the range of redshifts is {limits}; give two numbers from 0 to {highest:g}, the lower first")
    return float(limits[0]), float(limits[1])


def _types_named(label: str, typer: Typer) -> Array:
    """(types,) Those that a type, a group or a coarse label such as Ib/c allows."""
    # Whether a quasar has the type AGN goes by its redshift.
    wanted = {"AGN", "quasar"} if standard_name(label) in {"AGN", "quasar"} else set(types_of(label))
    is_named = np.array(
        [
            squeezed(label) in {squeezed(name), squeezed(group)} or standard_name(name) in wanted
            for name, group in zip(typer.types, typer.group_of_type, strict=True)
        ]
    )
    has_answer = np.isin(typer.kinds, [kind for kind in KINDS if kind not in {"noise", UNKNOWN}])
    if not is_named.any() or not has_answer[is_named].all():
        names = dict.fromkeys(np.array([typer.group_of_type, typer.types]).T[has_answer].ravel().tolist())
        raise InputError(
            f"there is no type {label!r} to assume; give one of {', '.join(n for n in names if ' a ' not in n)}"
        )
    return is_named


def checked_masks(masks: Any) -> tuple[Window, ...]:
    """A user's windows of observed wavelength to leave out, in Å: one pair, or several."""
    try:
        windows = np.array(() if masks is None else masks, float).reshape(-1, 2)
    except (TypeError, ValueError):
        windows = np.zeros((1, 2))
    if not (windows[:, 0] < windows[:, 1]).all() or (len(windows) and windows[:, 1].min() < _SHORTEST_MASKED):
        raise InputError(f"the mask is {masks}; give two wavelengths in Å for each window, the lower first")
    return tuple((low, high) for low, high in windows.tolist())
