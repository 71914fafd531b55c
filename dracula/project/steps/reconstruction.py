"""DRAC_RECONSTRUCTION: residual variance of held-out spectra against the number of features."""

from typing import Any

from dracula.analysis.reconstruction import measure_reconstruction, require_reconstruction
from dracula.core.errors import located
from dracula.embed.registry import REBUILDING
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, Step


def _methods(run: Run) -> list[str]:

    main = run.config.settings.REDUCTION_METHOD
    methods = run.config.reconstruction.methods or (["pca", main] if main in REBUILDING else ["pca"])
    with located(run.config.place("RECONSTRUCTION_methods")):
        for method in methods:
            require_reconstruction(method)
    return list(dict.fromkeys(methods))


def _errors(run: Run) -> Origins:
    files = [path for method in _methods(run) if (path := sources.errors_file(run, method))]
    return {"the errors": files[-1], "the other errors": files[0] if files[0] != files[-1] else None} if files else {}


def _settings(run: Run) -> dict[str, Any]:
    config = run.config
    settings = config.keyed(config.reconstruction) | config.picked("SEED", "PLOT_EXT", "MASK_ONE_PER_OBJECT")
    for method in _methods(run):
        settings |= config.keyed(config.reducer_settings(method))
    return (
        settings | {"MASK_WHERE": repr(config.settings.MASK_WHERE)} | config.fit_settings | inputs.layout_settings(run)
    )


def _measure(run: Run, out: Outputs) -> None:
    from dracula import plots

    config, methods, spectra = run.config, _methods(run), contents.spectra(run)
    result = measure_reconstruction(
        spectra,
        {method: config.reducer_settings(method).model_dump() for method in methods},
        config.reconstruction.n_components,
        where=contents.mask(run),
        test_fraction=config.reconstruction.test_fraction,
        example_features=config.reducer.n_features,
        errors={method: contents.errors(run, method) for method in methods},
        feedback=run.terminal,
        **config.fit_options.model_dump(),
    )
    out.table(paths.RESIDUALS, result.table)
    for name, figure in plots.reconstruction(result).items():
        out.figures({f"plots/reconstruction_{name}.{{PLOT}}".replace("_residuals", ""): figure})
    out.details.update(split=result.split, train_rows=result.n_train, test_rows=result.n_test)
    run.terminal.summary(result)


RECONSTRUCTION = Step(
    "reconstruction",
    commands.RECONSTRUCTION,
    _measure,
    inputs=(inputs.matrix, _errors, inputs.flux, inputs.MASK, inputs.OBJECTS, inputs.SPLIT),
    settings=_settings,
    outputs=("plots/reconstruction.{PLOT}", paths.RESIDUALS),
    in_all=lambda run: run.config.sets("RECONSTRUCTION"),
)
