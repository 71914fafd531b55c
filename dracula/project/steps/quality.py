"""DRAC_QUALITY: how good the clusters are, how sure, and how they compare with known labels."""

from typing import Any

from dracula.analysis.quality import measure_quality
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Step


def _settings(run: Run) -> dict[str, Any]:
    config = run.config
    metrics = {f"{name}_metric": metric for name, metric in config.metrics.items()}
    own = config.picked("QUALITY_METHODS", "QUALITY_RESAMPLES", "COUNT_BY") | metrics
    own |= inputs.own_lines(run)
    return inputs.cluster_settings(run) | config.keyed(config.clusterer) | own | inputs.layout_settings(run)


def _measure(run: Run, out: Outputs) -> None:

    config, chosen = run.config, run.config.settings
    model = contents.model(run, with_reducer=False)
    reduced = None
    if sources.has_reducer(run):
        model.reduction = contents.model_part(run, paths.REDUCER)
        reduced = contents.spectra(run, with_errors=True) if model.reduction.reducer.refit_settings() else None
    quality = measure_quality(
        model,
        contents.observed_spectra(run) if model.reduction else contents.drawn_spectra(run),
        indices=config.metrics,
        resamples=chosen.QUALITY_RESAMPLES,
        seed=chosen.SEED,
        reduced=reduced,
        feedback=run.terminal,
    )
    out.json(paths.QUALITY, quality.figures)
    if quality.confidence is not None:
        out.table(paths.CONFIDENCE, quality.confidence)
    run.terminal.summary(quality)


QUALITY = Step(
    "quality_provenance",
    commands.QUALITY,
    _measure,
    inputs=(inputs.clusters, inputs.flux, inputs.binned),
    settings=_settings,
    outputs=(paths.QUALITY, paths.CONFIDENCE),
    in_all=sources.wants_clusters,
    on_demand=True,
)
