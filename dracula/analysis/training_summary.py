"""A classifier's held-out scores, as figures, tables and sentences."""

from dataclasses import dataclass, field
from typing import Any, Self

from astropy.table import Table

from dracula.core.summary import Grid, Summary
from dracula.model import Model
from dracula.predict.training.held_out import Trained


@dataclass(repr=False)
class Training(Summary):
    """What `train_classifier` or `train_typer` made. Print it for the scores that DRAC_TRAIN shows.

    Attributes:
        metrics: The content of metrics.json.
        model: The classifier, to save or apply.
        split: The rows, each with what it was `used_for`.
    """

    metrics: dict[str, Any]
    model: Model = field(default_factory=Model)
    split: Table = field(default_factory=Table)

    @classmethod
    def of(cls, trained: Trained) -> Self:
        return cls(trained.metrics, Model(classifier=trained.predictor), trained.split)

    def tables(self) -> list[Grid]:
        return [self._errors() if "targets" in self.metrics else self._accuracies()]

    def _errors(self) -> Grid:
        targets = self.metrics["targets"]
        scores = [
            {
                "vote": one["vote"],
                **one["networks"],
                **{f"baseline: {name}": score for name, score in one["baselines"].items()},
            }
            for one in targets.values()
        ]
        rows = [[name, *(one[name].get("median_error") for one in scores)] for name in scores[0]]
        return ["median error of", *targets], rows

    def _accuracies(self) -> Grid:
        def cell(score: dict[str, Any], key: str) -> str:
            return "{:.3f} ({:.3f}–{:.3f})".format(score[key], *score[f"{key}_interval"])

        scores = {"vote": self.metrics["vote"], **self.metrics["networks"]}
        scores |= {f"baseline: {name}": score for name, score in self.metrics["baselines"].items()}
        rows = [[name, cell(score, "accuracy"), cell(score, "balanced_accuracy")] for name, score in scores.items()]
        return ["classifier", "accuracy (95% interval)", "balanced accuracy"], rows

    def findings(self) -> list[str]:
        metrics = self.metrics
        if "targets" in metrics:
            folded = metrics.get("cross_validation", {})
            parts = {"Held out": metrics["targets"], f"Over {folded.get('folds')} folds": folded.get("targets", {})}
            sentence = (
                "{}, {} has a median error of {median_error:.3g}; {within_error:.0%} of {spectra:,} are within 1σ."
            )
            return [
                sentence.format(title, name, **one["vote"])
                for title, part in parts.items()
                for name, one in part.items()
                if one["vote"]["spectra"]
            ]
        verb = "beats" if metrics["vote_beats_best_network"] else "does not beat"
        lines = [f"On the held-out spectra, the vote {verb} its best network ({metrics['best_network']})."]
        if "subtype_error" in metrics:
            lines.append(f"The classes are in the MK order. The mean error is {metrics['subtype_error']:.2f} subtypes.")
        if groups := metrics.get("groups"):
            lines.append(f"With no redshift given, the group is right for {groups['accuracy']:.1%}.")
        if redshift := metrics.get("redshift"):
            lines.append(
                "Redshift: the median error is {median_error:.4f}; {wrong:.1%} are off by over 0.02, and "
                "{within_error:.0%} are within 1σ.".format(**redshift)
            )
        if phase := metrics.get("phase"):
            lines.append("Phase: the median error is {median_error:.1f} days, in {spectra:,} spectra.".format(**phase))
        if folded := metrics.get("cross_validation"):
            lines.append(
                f"Over {folded['folds']} folds: accuracy {folded['vote']['accuracy']:.3f}, "
                f"balanced {folded['vote']['balanced_accuracy']:.3f}."
            )
        return lines
