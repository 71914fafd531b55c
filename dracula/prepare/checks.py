"""What a preset may check of its spectra with a trained model. The preset names its own subclass."""

from collections.abc import Sequence
from pkgutil import resolve_name

from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.workers import Workers
from dracula.io.source import Source
from dracula.prepare.batch import Reviewer
from dracula.prepare.layout import Layout
from dracula.presets.base import Preset
from dracula.presets.choice import Choice


class Checks:
    """Those of a preset that has no such model: none."""

    def review(
        self, layout: Layout, source: Source, workers: Workers, *, fit_redshift: bool, groups: Sequence[str] | None
    ) -> Reviewer | None:
        """What looks at the source's spectra before they are prepared, if anything does.

        `groups` are those that a finished model was trained on; None for spectra that are to train one.
        """
        if fit_redshift:
            raise InputError(
                f"only a supernova's redshift can be fitted, and the preset is {layout.preset_name!r}; "
                "give the redshifts"
            )
        return None

    def groups_among(self, layout: Layout, matrix: Array, rows: Table) -> list[str]:
        """The groups of objects in a training sample, so that a new spectrum of another can be flagged."""
        return []

    def preset_for(self, source: Source) -> Choice | None:
        """The preset that a sample of the spectra needs; None if they are not of this kind."""
        return None


def checks_of(preset: Preset | None) -> Checks:
    kind: type[Checks] = resolve_name(preset.checks) if preset and preset.checks else Checks
    return kind()
