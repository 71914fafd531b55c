"""The sections that follow from the config, in their order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from dracula import plots
from dracula.analysis.tables import Tables, make_tables
from dracula.analysis.training_summary import Training
from dracula.cluster.quality_summary import Quality
from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.data.rows import are_objects, has, numbers, object_numbers, table_of, texts
from dracula.model import Model
from dracula.project import contents, paths, sources
from dracula.project.contents.files import read_own_table
from dracula.project.provenance import versions
from dracula.project.reporting import extras
from dracula.project.reporting.settings import used_settings
from dracula.project.run import Run
from dracula.project.steps.tables import plots_of_meaning
from dracula.report import results, sections, words
from dracula.report.explorer import Columns, Explorer
from dracula.report.page import Section, as_png

_MADE = (paths.MATRIX, paths.FEATURES, paths.LABELS, paths.QUALITY, paths.SPECTRA_TABLE, paths.CLASSIFIER)
_DIAGRAM_OBJECTS = 5000


def image(run: Run, output: str, name: str, draw: Callable[[], Figure]) -> bytes:
    """The plot of this `name` that was written with an `output`, if it is a current PNG file; or else a new one."""
    name = run.config.fill(name)
    path, written = run.config.folder / name, run.record(output).get("outputs", {}).get(name)
    is_there = path.suffix == ".png" and written and written == run.fingerprints.of(path)
    return path.read_bytes() if is_there and run.is_current(run.maker(output)) else as_png(draw())


def sections_of(run: Run) -> list[Section]:
    config, rows = run.config, contents.rows(run)
    model = contents.model(run) if sources.wants_clusters(run) else Model()
    if sources.wants_classifier(run):
        model = replace(model, classifier=contents.model_part(run, paths.CLASSIFIER))
    rejected = contents.table(run, paths.REJECTED, "reason") if sources.prepared(run, paths.REJECTED) else None
    start, explorer = (
        sections.of_input(rows, rejected, contents.preset(run)),
        sections.of_explorer(_explorer(run, model, rejected)),
    )
    learnt = _of_classifier(run) if model.classifier else None
    if model.grouping:
        quality = Quality(contents.json(run, paths.QUALITY))
        warnings = run.record(paths.FEATURES)["details"].get("warnings", ()) if model.reduction else ()
        found = [start, sections.of_clusters(model, quality, _mask_in_words(run), warnings), explorer]
        found += filter(None, [_of_mean_spectra(run, model), sections.of_quality(quality), _of_meaning(run, model)])
        found += filter(None, [_of_objects(run, model), learnt])
    else:
        found = list(filter(None, [start, learnt, explorer]))
    records = [run.record(output) for output in _MADE if run.maker(output).in_all(run)]
    settings = config.fit_to_share(config.values), used_settings(run, model)
    last = sections.of_settings(*settings, [{"versions": versions()}, *filter(None, records)])
    return [*found, *extras.sections_of(run), last]


def _mask_in_words(run: Run) -> list[str]:
    chosen, rules = run.config.settings, run.config.source_of_features.mask_rules
    where, one_each = rules(contents.rows(run), chosen.MASK_WHERE, chosen.MASK_ONE_PER_OBJECT)
    said = words.conditions(where)
    said += ["those that MASK_DATA marks"] if chosen.MASK_DATA else []
    return said + (["one spectrum of each object"] if one_each else [])


def _with_names(run: Run, rejected: Table) -> Table:
    """Their files and reasons, with the names that the catalogue gives them."""
    names = np.zeros(len(rejected), text.TEXT)
    if has(rejected, "catalog_row"):
        names = texts(sources.source(run).table, "name")[numbers(rejected, "catalog_row").astype(int) - 1]
    return table_of({"name": names, "file": texts(rejected, "file"), "reason": texts(rejected, "reason")})


def _explorer(run: Run, model: Model, rejected: Table | None) -> Explorer:
    rows = contents.rows(run)
    # A row that has only its number to go by is another row in another matrix.
    is_numbered = not has(rows, "file") and not (model.grouping and are_objects(contents.subjects(run).rows))
    source = sources.matrix_file(run) if run.config.has_matrix else sources.features_file(run)
    return Explorer(
        model,
        rows,
        contents.observed_spectra(run),
        contents.outliers(run) if model.reduction else None,
        partial(_more_columns, run, model),
        contents.annotations(run),
        (run.fingerprints.of(source) or "") if is_numbered else "",
        f"{run.fingerprints.of(path)} {path.stat().st_mtime_ns}" if (path := run.config.file("ANNOTATIONS")) else "",
        None if rejected is None else _with_names(run, rejected),
        contents.preset(run),
    )


def _is_intact(run: Run, output: str) -> bool:
    """Whether it is current, and the user has not edited it: its lines are then those of the rows."""
    return run.is_ours(output) and not run.why_stale(output)


def _more_columns(run: Run, model: Model, places: Array) -> Columns:
    """Of some rows of features: their errors and measurements, their confidence, and their part in training."""
    columns: Columns = {}
    own = contents.subjects(run).rows if model.grouping else contents.rows(run)
    output = paths.OBJECTS_TABLE if are_objects(own) else paths.SPECTRA_TABLE
    if model.grouping and _is_intact(run, output):
        lines = places
        if are_objects(own):  # That table also has the objects that the reducer left out.
            numbered = {key: line for line, key in enumerate(dict.fromkeys(contents.rows(run)["object_id"].tolist()))}
            lines = np.array([numbered[key] for key in own["object_id"][places].tolist()])
        table = read_own_table(run.locate(output), lines)
        # Where one of the rows' columns has the name of one of ours, it stands there under a prefix.
        theirs = {f"catalog_{name}" if f"catalog_{name}" in table.colnames else name for name in own.colnames}
        columns |= {name: table[name] for name in table.colnames if name not in theirs}
    if model.grouping and _is_intact(run, paths.CONFIDENCE):
        inside, lines = model.mask[places], np.cumsum(model.mask) - 1
        columns["confidence"] = np.full(len(places), np.nan)
        table = read_own_table(run.locate(paths.CONFIDENCE), lines[places[inside]])
        columns["confidence"][inside] = numbers(table, "confidence")
    is_split = model.classifier and not are_objects(own) and not model.classifier.model_input.layout.is_as_observed
    if is_split and _is_intact(run, paths.SPLIT):
        columns["used_for"] = read_own_table(run.locate(paths.SPLIT), places)["used_for"]
    return columns


def _of_mean_spectra(run: Run, model: Model) -> Section | None:
    if (spectra := contents.drawn_spectra(run)) is None:
        return None
    drawn = as_png(plots.mean_spectra(model, spectra))
    return Section("Mean spectra", images={"The mean spectrum of each cluster": drawn})


def _of_meaning(run: Run, model: Model) -> Section:
    if all(_is_intact(run, output) for output in (paths.OBJECTS_TABLE, paths.CORRELATIONS)):
        lines = sample_rows(object_numbers(contents.rows(run)).max() + 1, _DIAGRAM_OBJECTS)
        objects, correlations = read_own_table(run.locate(paths.OBJECTS_TABLE), lines), run.locate(paths.CORRELATIONS)
        tables = Tables(Table(), objects, read_own_table(correlations), contents.preset(run))
    else:
        tables = make_tables(model, contents.training_spectra(run), contents.outliers(run))
    drawn = plots_of_meaning(model, tables)
    return sections.of_meaning(
        tables, {title: image(run, paths.SPECTRA_TABLE, name, draw) for name, (title, draw) in drawn.items()}
    )


def _of_objects(run: Run, model: Model) -> Section | None:
    evolves = model.reduction and are_objects(model.clusters.sample.rows)
    drawn = {"Each cluster through time": as_png(plots.cluster_evolution(model))} if evolves else {}
    return sections.of_objects(model, contents.rows(run), drawn)


def _of_classifier(run: Run) -> Section:
    training = Training(contents.json(run, paths.METRICS))
    images = {f"The classifier's {name}": as_png(one) for name, one in plots.classifier_scores(training).items()}
    return results.of_classifier(training, images)
