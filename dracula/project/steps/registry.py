"""Every step, in the order in which DRAC_ALL runs them."""

from collections.abc import Callable

from dracula.project.steps.apply import APPLY
from dracula.project.steps.classify import CLASSIFY
from dracula.project.steps.clustering import CLUSTERING, WHOLE_MODEL
from dracula.project.steps.comparison import COMPARISON, COMPARISON_PLOT
from dracula.project.steps.everything import bring_up_to_date
from dracula.project.steps.export import export_model
from dracula.project.steps.plot import PLOT, PLOT_SPECS
from dracula.project.steps.preprocess import PREPROCESS
from dracula.project.steps.quality import QUALITY
from dracula.project.steps.reconstruction import RECONSTRUCTION
from dracula.project.steps.reduction import OUTLIERS, REDUCTION
from dracula.project.steps.report import REPORT
from dracula.project.steps.som import SOM, SOM_PLOT
from dracula.project.steps.tables import TABLES
from dracula.project.steps.train import TRAIN
from dracula.project.steps.typing import TYPE

STEPS = (
    *(PREPROCESS, REDUCTION, OUTLIERS, CLUSTERING, WHOLE_MODEL, QUALITY, PLOT, PLOT_SPECS),
    *(TABLES, SOM, SOM_PLOT, RECONSTRUCTION, TRAIN, REPORT, COMPARISON, COMPARISON_PLOT, APPLY, CLASSIFY, TYPE),
)
FUNCTIONS: dict[str, Callable[..., None]] = {"DRAC_ALL": bring_up_to_date, "DRAC_EXPORT": export_model}
"""Of the commands that are no step's. Each takes the Run and the command's flags."""
