"""The shipped models together: one answer for any spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, row_windows, rows_of_fields
from dracula.core.stored import Stored
from dracula.core.workers import one_thread
from dracula.data.kinds import KINDS
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import HIGHEST_AGN, is_transient
from dracula.identify import answers
from dracula.identify.answers import Answers, KnownRedshifts
from dracula.identify.candidates import SCANNED_KINDS
from dracula.identify.evidence import FITTED_KINDS, Evidence, FactorModels
from dracula.identify.grid import signal_to_noise
from dracula.identify.line_spectra import N_BINS, STEP
from dracula.identify.model import Typer, shipped
from dracula.identify.posterior import Posterior
from dracula.identify.redshifts import UNSURE_OF_REDSHIFT, VACUUM_OVER_AIR, Chosen, Redshifts, chosen_redshifts
from dracula.identify.refining import SharpModel
from dracula.identify.stars import StarModel
from dracula.identify.transients import host_lines
from dracula.identify.transients.models import TransientModels
from dracula.io.model_files import load_model
from dracula.nn.layers import Layers, dense

SHIPPED_MODELS = Path(__file__).with_name("models.npz")
HIGHEST_REDSHIFT = 5.0
POOR_FIT = "a poor fit"
POOREST_FIT = 0.005
"""Of `fit_quality`."""
_FAINT = 3.0
"""The S/N in a bin of the typer's grid."""
ROWS_AT_ONCE = 48
_SCANNED = [KINDS.index(kind) for kind in SCANNED_KINDS]
_HAS_THAT_REDSHIFT = np.array([{"galaxy": 1, "quasar": 1, "transient": 0.85}.get(kind, 0) for kind in KINDS])
"""By the true kind, the chance that a sure fit of a galaxy gives its redshift. A transient has its host's."""


@dataclass
class Identified:
    """The answers for some spectra, with what their plots need. Each array has a line for each spectrum."""

    answers: Answers
    evidence: Evidence
    fitted_lines: Array
    """(spectra, N_BINS) Of the winning model; NaN where there is none."""
    stretch: Array
    """The 1 + z at which that was fitted."""
    gain: Array
    """The logarithm of its likelihood, over that of a spectrum with no lines."""
    host_shift: Array
    """The ln(1 + z), in bins, of a transient's narrow host lines; NaN where it shows none."""

    def __len__(self) -> int:
        return len(self.stretch)


@dataclass(eq=False)
class Identifier(Stored):
    """All that scripts/train_typer.py makes beside the typer."""

    models: FactorModels
    sharp: dict[str, SharpModel]
    """Of a galaxy, a quasar and a star."""
    arbiters: list[Layers] = field(default_factory=list)
    """Each gives the logits of the KINDS from the features of the `Evidence`."""
    stars: StarModel | None = None
    transients: TransientModels | None = None

    def kind_chances(self, features: Array) -> Array:
        """(spectra, KINDS)"""
        from scipy.special import softmax

        each = [softmax(dense(layers, features).astype(float), axis=1) for layers in self.arbiters]
        return np.asarray(np.mean(each, axis=0))

    def __call__(
        self,
        typer: Typer,
        spectra: Sequence[Spectrum],
        flux: Array,
        given: KnownRedshifts,
        assumed: Array | None = None,
    ) -> Identified:
        """Of up to ROWS_AT_ONCE spectra in the observed frame, whose `flux` (spectra, bins) is on the typer's grid.

        `assumed` (types,) is True for the types that the answer must be among. They are of one kind.
        """
        free = typer.read(flux, hastens=True)
        posterior = answers.narrowed(typer, free, given)
        evidence = self.models.evidence(spectra, typer, posterior, given)
        by_kind = self.kind_chances(evidence.features)
        kind_of_types = np.array([KINDS.index(kind) for kind in typer.kinds])
        is_allowed = np.isin(range(len(KINDS)), kind_of_types[slice(None) if assumed is None else assumed])
        chosen = chosen_redshifts(evidence.ranking, (by_kind + is_allowed)[:, _SCANNED].argmax(axis=1), given)
        has_redshift, by_kind = by_kind @ _HAS_THAT_REDSHIFT, _without_guesses(by_kind, chosen, flux)
        kinds = (by_kind + 2 * is_allowed).argmax(axis=1)

        # Within each kind, the types keep the shares that the typer gave them.
        posterior = _reweighted(typer, posterior, (by_kind.clip(1e-12) / evidence.by_kind)[:, kind_of_types], chosen)
        allowed = kinds[:, None] == kind_of_types if assumed is None else assumed
        found = answers.from_posterior(typer, free, flux, given, settled=posterior, allowed=allowed)
        host_shift = self._with_hosts_lines(found, evidence, spectra, given, typer)
        categories = typer.categories[found.best_type]

        redshifts = Redshifts(categories, given, chosen, has_redshift)
        redshifts.refine(self.sharp, spectra, evidence.lines)
        # A transient that contradicts its redshift is fitted where it does fit, so as not to be flagged twice.
        of_transients = np.where(found.flags[answers.CONTRADICTED] & ~given.has_range, found.unaided_shift, found.shift)
        shifts = redshifts.shifts_to_fit(of_transients * typer.grid.step / STEP)
        redshifts.amend(found)

        fits = self.models.fitted(evidence.lines, categories, shifts)
        quality = self.models.qualities(categories, fits.misfit)
        found.columns |= {"fit_quality": quality.round(3)} | self._of_stars(evidence, categories == "star", shifts)
        found.flags[POOR_FIT] = quality < POOREST_FIT
        _with_other_runners_up(found, evidence, by_kind, chosen, given)
        return Identified(found, evidence, fits.lines, np.exp(STEP * shifts), fits.gain, host_shift)

    def _with_hosts_lines(
        self, found: Answers, evidence: Evidence, spectra: Sequence[Spectrum], given: KnownRedshifts, typer: Typer
    ) -> Array:
        """Give each transient its `host_redshift`, and take that where none was given. Returns the `host_shift`."""
        columns, host_shift = found.columns, np.full(len(found), np.nan)
        columns |= answers.blank_columns(len(found), ("host_redshift", "host_redshift_error"))
        rows = np.flatnonzero([is_transient(group) for group in columns["group"].tolist()])
        if not (len(rows) and self.transients):
            return host_shift
        lines = rows_of_fields(evidence.lines, rows)
        best = host_lines.line_candidates(lines, evidence.shifts[rows, 0], evidence.transient_error[rows])
        chances = self.transients.host_lines.chances(best.features)
        host_shift[rows] = np.where(chances > host_lines.LIKELY_HOST_LINES, best.shift, np.nan)
        # Wavelengths whose medium is known are in vacuum by now. Any other of a transient are nearly always in air.
        in_vacuum = np.array([bool(spectra[row].meta.get("medium")) for row in rows.tolist()])
        redshift = np.expm1(STEP * best.shift - VACUUM_OVER_AIR * in_vacuum)
        is_sure = (chances > host_lines.SURE_OF_HOST_LINES) & ~given.at_rest[rows]
        columns["host_redshift"][rows] = np.where(is_sure, redshift, np.nan).round(5)
        columns["host_redshift_error"][rows] = np.where(is_sure, (1 + redshift) * best.error, np.nan).round(5)
        redshift, (low, high) = columns["host_redshift"], given.bounds
        is_taken = (
            np.isfinite(redshift) & (columns["redshift_from"] == "fitted") & ~((redshift < low) | (redshift > high))
        )
        take_hosts_redshift(columns, is_taken)
        found.shift = np.where(is_taken, typer.grid.shift_of(redshift), found.shift)
        return host_shift

    def _of_stars(self, evidence: Evidence, is_star: Array, shifts: Array) -> dict[str, Array]:
        """Their subclasses and parameters, with blanks for the other spectra."""
        columns = answers.blank_columns(len(is_star), answers.OF_STARS)
        if is_star.any() and self.stars:
            at_rest = row_windows(evidence.lines.flux[is_star], shifts[is_star].round().astype(int), N_BINS, np.nan)
            for name, values in self.stars(at_rest).items():
                columns[name][is_star] = values
        return columns


def take_hosts_redshift(columns: dict[str, Array], where: Array) -> None:
    """In some rows of the answers, put the host's redshift in the place of the transient's own."""
    for name in ("redshift", "redshift_error"):
        columns[name] = np.where(where, columns[f"host_{name}"], columns[name])
    columns["redshift_from"] = np.where(where, "host", columns["redshift_from"]).astype(text.TEXT)


def _without_guesses(by_kind: Array, chosen: Chosen, flux: Array) -> Array:
    """A faint continuum is usually a galaxy's. But as far as its lines give no redshift, it is only noise."""
    is_faint, found = signal_to_noise(flux) < _FAINT, by_kind.copy()
    moved_share = by_kind[:, _SCANNED] * (is_faint * (1 - chosen.chance - chosen.other_chance).clip(0))[:, None]
    found[:, _SCANNED] -= moved_share
    found[:, KINDS.index("noise")] += moved_share.sum(axis=1)
    return found


def _reweighted(typer: Typer, posterior: Posterior, factors: Array, chosen: Chosen) -> Posterior:
    """The typer's posterior, with each type's mass times its factor (spectra, types).

    Whether a quasar has the type AGN goes by its redshift alone.
    """
    mass, near, far = posterior.mass * factors[:, None].astype(np.float32), *map(typer.types.index, ("AGN", "quasar"))
    shifts = np.where(np.isfinite(chosen.shift) & ~chosen.is_contradicted, chosen.shift, chosen.free_shift)
    both, is_near = mass[:, :, near] + mass[:, :, far], (shifts * STEP <= np.log1p(HIGHEST_AGN))[:, None]
    mass[:, :, near], mass[:, :, far] = both * is_near, both * ~is_near
    return replace(posterior, mass=mass)


def _with_other_runners_up(
    found: Answers, evidence: Evidence, by_kind: Array, chosen: Chosen, given: KnownRedshifts
) -> None:
    """The typer's runner-up is a transient. Another kind, or another redshift of a galaxy, may be likelier."""
    columns, count = found.columns, len(by_kind)
    kinds = np.array([KINDS.index(kind) for kind in columns["kind"].tolist()])
    of_redshift = np.isin(kinds, _SCANNED) * by_kind[:, _SCANNED].sum(axis=1) * chosen.other_chance
    others = np.where(np.arange(len(KINDS)) == kinds[:, None], 0, by_kind)[:, 1:]
    chances = np.column_stack([np.nan_to_num(columns["runner_up_probability"]), of_redshift, others])
    names = [
        columns["runner_up"],
        np.array(SCANNED_KINDS)[chosen.other_kind],
        *(np.full(count, one) for one in KINDS[1:]),
    ]
    shifts = np.full(others.shape, np.nan)
    shifts[:, 1 : len(FITTED_KINDS) - 1] = evidence.shifts[:, 2:]
    redshifts = np.expm1(STEP * np.column_stack([chosen.other_shift, shifts]))
    redshifts = np.column_stack([columns["runner_up_redshift"], np.where(given.at_rest[:, None], np.nan, redshifts)])
    best = np.arange(count), chances.argmax(axis=1)
    counts = chances[best] >= np.where(found.flags[UNSURE_OF_REDSHIFT], 0.01, answers.LEAST_RUNNER_UP)
    columns["runner_up"] = np.where(counts, np.array([one.tolist() for one in names], text.TEXT).T[best], "")
    columns["runner_up_probability"] = np.where(counts, chances[best].round(4), np.nan)
    columns["runner_up_redshift"] = np.where(counts, redshifts[best].round(4), np.nan)


@cache
def shipped_identifier() -> Identifier:
    identifier: Identifier = load_model(SHIPPED_MODELS, "Install DRACULA again.")["model"]
    return identifier


def shipped_transient_models() -> TransientModels:
    models = shipped_identifier().transients
    assert models is not None
    return models


def identify(
    spectra: Sequence[Spectrum], flux: Array, given: KnownRedshifts, assumed: Array | None = None
) -> list[Identified]:
    """Any number of spectra by the shipped models, ROWS_AT_ONCE at a time. `assumed` is as in an `Identifier`."""
    parts = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(flux), ROWS_AT_ONCE))
    with one_thread():
        return [shipped_identifier()(shipped(), spectra[rows], flux[rows], given[rows], assumed) for rows in parts]
