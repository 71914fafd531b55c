"""DRAC_PLOT_SPECS: each cluster's mean spectrum."""

from matplotlib.figure import Figure

from dracula.core.errors import InputError
from dracula.plotting.spectra import cluster_spectra, pages
from dracula.plotting.style import by_cluster, by_label, save, save_pages
from dracula.spectra.lines import TYPICAL_VELOCITY
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.drawing import frame_for, open_windows
from dracula.steps.groups import Groups, load_groups
from dracula.steps.run import Run


def main(run: Run, *, all_spec: bool = False, window: bool = False) -> None:
    """Draw the mean spectra, and with `all_spec` a page per cluster with every spectrum."""
    stage, groups = stages.plot_specs(run), load_groups(Dataset(run))
    if not groups.data.has_spectra:
        raise InputError(f"{run.config.path}: there are no spectra to draw; set SPECTRAL_DATA_EXTERNAL")
    figure = mean_spectra(groups)
    with run.out.publish(stage) as out:
        save(figure, out.path(f"plots/{stage.name}{run.config.settings.PLOT_SPEC_EXT}"))
        if all_spec and groups.labels.max() >= 0:
            drawn = groups.spectra()
            frame, clusters = frame_for(groups.data, drawn.flux.shape[1]), by_cluster(groups.labels[drawn.picked])
            figures = pages(frame, drawn.flux, drawn.weights, clusters, drawn.note)
            save_pages(figures, out.path(f"plots/{stage.name}_all.pdf"))
        run.terminal.say(f"Wrote {', '.join(out.names)}.")
    if window:
        open_windows(run.terminal, [figure])


def mean_spectra(groups: Groups) -> Figure:
    """The clusters' mean spectra, under those of the known labels."""
    drawn = groups.spectra()
    frame, note = frame_for(groups.data, drawn.flux.shape[1]), drawn.note
    if groups.labels.max() < 0:
        note += " Every row is noise, so there is no cluster to draw."
    if frame.lines:
        note += f" Lines are marked where they absorb at {TYPICAL_VELOCITY:,.0f} km/s."
    clusters, known = by_cluster(groups.labels[drawn.picked]), by_label(groups.table["label"][drawn.picked])
    return cluster_spectra(frame, drawn.flux, drawn.weights, clusters, known, note)
