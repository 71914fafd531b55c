"""From the settings and the data, the preset and the preparation of a training sample."""

from collections import Counter
from dataclasses import replace

from dracula.core.arrays import sample_rows
from dracula.core.errors import InputError
from dracula.core.workers import Workers
from dracula.data.kinds import without_remark
from dracula.data.rows import from_records, texts
from dracula.data.transient_types import types_of
from dracula.io.entries import header_facts
from dracula.io.source import Source
from dracula.prepare import checks
from dracula.prepare.batch import Preparation
from dracula.prepare.checks import TypedSample
from dracula.prepare.describing import describe
from dracula.prepare.layout import Layout
from dracula.prepare.recipe import PreprocessParameters
from dracula.prepare.rejections import nothing_usable
from dracula.presets import choice
from dracula.presets.choice import Choice
from dracula.presets.own_lines import Lines

# The preset is chosen from this many files, or from fewer if they hold this many spectra.
_SAMPLED_FILES = 60
_SAMPLED_SPECTRA = 500
TYPED = 96
"""How many spectra are identified to tell what a sample holds."""
_TYPED_IF_LABELLED = 24


def choose_preset(settings: PreprocessParameters, source: Source) -> Choice:
    """The preset that is set; or the one that the catalogue or the headers point to; or else the shipped models'."""
    if settings.preset:
        return Choice(settings.preset, "as set")
    chosen = choice.from_rows(source.table) or _from_headers(source)
    if chosen and not chosen.may_be_mixed:
        return chosen
    sample = typed_sample_of(source)
    chosen = choice.from_answers(Counter(filter(None, sample.values())), len(sample), chosen)
    return replace(chosen, typed_sample=sample)


def typed_sample_of(source: Source, chosen: Choice | None = None) -> TypedSample:
    """What the shipped models make of a few of the spectra. Where the labels name the types, fewer are needed."""
    if chosen and chosen.typed_sample:
        return chosen.typed_sample
    is_labelled = all(types_of(without_remark(label)) for label in set(texts(source.table, "label").tolist()))
    return checks.shipped_checks().typed_sample(source, _TYPED_IF_LABELLED if is_labelled else TYPED)


def _from_headers(source: Source) -> Choice | None:
    spectra, facts, failures = [], [], []
    for identity, read in source.read(sample_rows(len(source.table), _SAMPLED_FILES)):
        if isinstance(read, InputError):
            failures.append(identity | {"reason": f"unreadable: {read}"})
        else:
            spectra.append(read)
            facts.append(header_facts(identity, read.meta))
        if len(spectra) > _SAMPLED_SPECTRA:
            break
    if not spectra:
        raise nothing_usable(from_records(failures))
    rows = describe(source.table, from_records(facts))
    return choice.from_rows(rows) or choice.from_surveys(rows, spectra)


def preparation_for(
    settings: PreprocessParameters, preset: str, source: Source, workers: Workers, lines: Lines
) -> Preparation:
    """How a training sample is prepared: by the preset's recipe, with the `settings` over it and the user's `lines`."""
    layout = Layout.of_recipe(settings.with_preset(preset).new_recipe(), preset)
    fits = bool(settings.fit_redshift)
    review = checks.shipped_checks().reviewer(
        layout, source, workers, fit_redshift=fits, groups=None, keeps_others=bool(settings.keep_other_kinds)
    )
    measuring = layout.measuring_preset(lines)
    is_slow = fits or preset in {"galaxy", "quasar", "transient"}
    return Preparation(layout, review=review, measurements=measuring.measurements if measuring else (), is_slow=is_slow)
