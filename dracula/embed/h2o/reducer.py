"""H2O's deep autoencoder, as in Sasdelli et al. 2016. The exported weights work without Java."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.parameters import Count
from dracula.embed.base import Context, Reducer, ReducerParameters

_R_TRUTH = {"T": True, "TRUE": True, "F": False, "FALSE": False}


class DeepLearningParameters(ReducerParameters):
    """H2O's autoencoder; needs Java and the `h2o` extra. R values in strings, such as 'c(120,4,120)', work too."""

    ignored = frozenset({"training_frame", "autoencoder"})

    hidden: list[Count] = Field(default=[120, 100, 90, 50, 30, 20, 4, 20, 30, 50, 90, 100, 120], min_length=1)
    """Sizes of the hidden layers."""
    n_layers: Count | None = None
    """The hidden layer that gives the features, counted from 1. Unset: the narrowest."""
    activation: Literal["Tanh", "TanhWithDropout", "Rectifier", "RectifierWithDropout"] = "Tanh"
    """The activation function. Training with a rectifier is refused: H2O then rebuilds no value below the mean."""
    epochs: PositiveFloat = 100
    """Passes over the rows. All are run: H2O's early stopping is off."""
    seed: int | None = None
    """Unset: SEED if the config sets it, otherwise 1."""
    reproducible: bool = False
    """Train on one thread, so that the same seed gives the same features."""
    ignore_const_cols: bool = True
    """Leave constant columns out of the network."""
    nthreads: int = -1
    """Threads of the private H2O server; -1 for all cores."""
    training_frame: Any = None
    """No effect."""
    autoencoder: Any = None
    """No effect."""

    @field_validator("*", mode="before")
    @classmethod
    def _from_r(cls, value: Any, info: Any) -> Any:
        if isinstance(value, str):
            value = value.strip().strip("'\"")
            if info.field_name == "hidden":
                return [size.strip().removesuffix("L") for size in re.sub(r"^c?[(\[]|[)\]]$", "", value).split(",")]
            return _R_TRUTH.get(value, re.sub(r"^(\d+)L$", r"\1", value))
        return [value] if info.field_name == "hidden" and isinstance(value, int) else value

    @model_validator(mode="after")
    def _layer_exists(self) -> Self:
        if self.n_layers and self.n_layers > len(self.hidden):
            raise ValueError(
                f"DeepLearning_n_layers is {self.n_layers}, but there are {len(self.hidden)} hidden layers"
            )
        return self

    @property
    def feature_layer(self) -> int:
        """The hidden layer that gives the features, counted from 1 as in R."""
        return self.n_layers or self.hidden.index(min(self.hidden)) + 1

    @property
    def n_features(self) -> int:
        return self.hidden[self.feature_layer - 1]

    def with_features(self, n_features: int) -> Self:
        hidden = [*self.hidden[: self.feature_layer - 1], n_features, *self.hidden[self.feature_layer :]]
        return self.model_copy(update={"hidden": hidden, "n_layers": self.feature_layer})


@dataclass
class DeepLearningModel(Reducer):
    """The network that H2O trained, run in NumPy."""

    name = "DeepLearning"
    parameters = DeepLearningParameters
    usual_seed = 1

    columns: Array
    """The columns that the network sees."""
    mean: Array
    """Of every column."""
    span: Array
    """Maximum minus minimum of the columns that the network sees."""
    layers: list[list[Array]]
    feature_layer: int
    activation: str

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: DeepLearningParameters, context: Context) -> Self:
        from dracula.embed.h2o.training import train_with_h2o

        if settings.activation.startswith("Rectifier"):
            raise InputError(
                f"DeepLearning_activation = {settings.activation!r} cannot work: H2O rectifies the output too, so the "
                "network cannot rebuild its rows. Use 'Tanh', or REDUCTION_METHOD = 'Autoencoder'"
            )
        return train_with_h2o(cls, matrix, settings, context)

    def _run(self, values: Array, start: int, end: int) -> Array:
        for index in range(start, end):
            weights, biases = self.layers[index]
            values = values @ weights + biases
            values = np.tanh(values) if self.activation.startswith("Tanh") else np.maximum(values, 0)
            if self.activation.endswith("Dropout") and index < len(self.layers) - 1:
                values *= 0.5  # H2O drops half of each hidden layer in training.
        return values

    def encode(self, rows: Array, errors: Array | None) -> Array:
        return self._run((rows - self.mean)[:, self.columns] / self.span, 0, self.feature_layer)

    def inverse_transform(self, features: Array) -> Array:
        rows = np.tile(self.mean, (len(features), 1))
        rows[:, self.columns] += self._run(features, self.feature_layer, len(self.layers)) * self.span
        return rows
