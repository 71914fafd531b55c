"""The built-in autoencoder: a consensus of many small networks. docs/methods.md explains the design."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from dracula.core.arrays import Array, sample_rows, take_with_errors
from dracula.core.parameters import Count, Seed
from dracula.embed.autoencoder.compression import Compression
from dracula.embed.autoencoder.refinement import decode, encode
from dracula.embed.base import Context, Reducer, ReducerParameters, central_differences
from dracula.nn.layers import product

_SAMPLE_VALUES = 30_000_000
_FULL_TRAINING_ROWS = 2000


class AutoencoderParameters(ReducerParameters):
    """The built-in autoencoder. It uses errors and takes missing pixels."""

    n_components: Annotated[Count, Field(le=64)] = 4
    """Number of features."""
    n_networks: Count | None = None
    """Networks whose consensus sets the features. Unset: 32, or 8 below 200 rows."""
    n_decoders: Count = 4
    """Larger networks that learn that consensus, and whose average is the model."""
    steps: Count | None = None
    """Steps of each consensus network; a decoder takes twice as many. Unset: 1,000, fewer below 2,000 rows."""
    refine_steps: NonNegativeInt = 4
    """Gauss-Newton steps that fit each row's features through the decoder."""
    max_rows: Count | None = None
    """Rows to train on, drawn at random. Unset: 100,000 of 300 columns, or as many values."""
    seed: Seed | None = None
    """Unset: SEED."""


@dataclass
class AutoencoderModel(Reducer):
    """Averaged encoders and decoders around a linear compression of the rows."""

    name = "Autoencoder"
    parameters = AutoencoderParameters
    weighted = True
    has_errors = True

    compression: Compression
    encoders: list[list[list[Array]]]
    decoders: list[list[list[Array]]]
    refine_steps: int

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: AutoencoderParameters, context: Context) -> Self:
        from dracula.embed.autoencoder.consensus import TrainingPlan, train_consensus

        seed = context.seed if settings.seed is None else settings.seed
        chosen = sample_rows(len(matrix), settings.max_rows or _SAMPLE_VALUES // max(matrix.shape[1], 300), seed)
        if len(chosen) < len(matrix):
            context.say(f"The Autoencoder trains on {len(chosen):,} rows drawn from the {len(matrix):,}.")
        compression, coefficients, slopes, row_weights = Compression.fit(*take_with_errors(matrix, errors, chosen))
        n_networks = settings.n_networks or (32 if len(chosen) >= 200 else 8)
        steps = settings.steps or int(1000 * np.clip(np.sqrt(len(chosen) / _FULL_TRAINING_ROWS), 0.3, 1))
        plan = TrainingPlan(settings.n_components, n_networks, min(settings.n_decoders, n_networks), steps, seed)
        encoders, decoders = train_consensus(coefficients, slopes, row_weights, plan, context.progress)
        return cls(compression, encoders, decoders, settings.refine_steps)

    def encode(self, rows: Array, errors: Array | None) -> Array:
        values, weights = self.compression.standardise(rows, errors)
        return encode(self.compression, self.encoders, self.decoders, values, weights, steps=self.refine_steps)

    def inverse_transform(self, features: Array) -> Array:
        return self.compression.expand(decode(self.decoders, features))

    def slopes(self, features: Array) -> Array:
        # The rows are linear in the coefficients, of which there are fewer.
        changes = central_differences(partial(decode, self.decoders), features)
        return np.asarray(product(changes, self.compression.basis) * np.float64(self.compression.scale))

    def pixel_weights(self, errors: Array | None) -> Array | float:
        return 1.0 if errors is None else 1 / (1 + (errors / self.compression.tolerance) ** 2)

    def summary(self) -> dict[str, Any]:
        import jax

        return {"device": jax.devices()[0].device_kind}
