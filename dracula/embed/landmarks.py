"""What kernel PCA and Isomap share: landmarks, and the embedding of a centred kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import NonNegativeInt

from dracula.core.arrays import Array, largest_entry_signs, row_slices, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.resources import require_memory
from dracula.embed.base import Context, Reducer, ReducerParameters, check_feature_count

EXACT_UP_TO = 10_000
DEFAULT_LANDMARKS = 5_000


class LandmarkParameters(ReducerParameters):
    """Settings of a method whose memory grows with the square of the rows."""

    landmarks: NonNegativeInt | None = None
    """Rows to fit on; the rest are placed among them. Unset: all up to 10,000, then 5,000. 0: always all."""


def choose_landmarks(matrix: Array, name: str, settings: LandmarkParameters, context: Context) -> Array:
    """The rows to fit on, once it is known that their kernel fits in memory."""
    n_rows = len(matrix)
    automatic = n_rows if n_rows <= EXACT_UP_TO else DEFAULT_LANDMARKS
    count = min(automatic if settings.landmarks is None else settings.landmarks or n_rows, n_rows)
    require_memory(
        32.0 * count**2,
        f"{name} on {count:,} rows",
        f"Set {name}_landmarks = 5000, or use pca or Autoencoder.",
    )
    check_feature_count(f"{name}_n_components", settings.n_features, count - 1)
    if count < n_rows:
        context.say(f"{name} is fitted on {count:,} landmarks drawn from the {n_rows:,} rows.")
    return take(matrix, sample_rows(n_rows, count, context.seed))


def embed_kernel(kernel: Array, n_components: int, advice: str, **solver: object) -> tuple[Array, Array]:
    """The column means of a kernel, and the projection (rows, components) of its centred rows to features."""
    from sklearn.decomposition import KernelPCA

    means = kernel.mean(axis=0)
    try:
        fitted = KernelPCA(n_components, kernel="precomputed", random_state=0, copy_X=False, **solver).fit(kernel)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"the kernel cannot be decomposed ({str(error).split('.')[0]}). {advice}") from None
    values, vectors = fitted.eigenvalues_, fitted.eigenvectors_
    found = np.count_nonzero(values > 1e-12 * max(values[0], 0))
    if found < n_components:
        raise InputError(f"the kernel has {found} usable components, not {n_components}. {advice}")
    return means, vectors * largest_entry_signs(vectors.T).T / np.sqrt(values)


@dataclass
class LandmarkModel(Reducer):
    """Features from a row's kernel with the landmarks."""

    reconstructs = False

    landmarks: Array
    kernel_means: Array
    projection: Array

    def kernel(self, rows: Array) -> Array:
        """(rows, landmarks) The similarity of each row to each landmark."""
        raise NotImplementedError

    def without_training_rows(self) -> Self | None:
        return None

    def encode(self, rows: Array, errors: Array | None) -> Array:
        # The projection's columns sum to zero, so each row's own mean need not be taken out.
        parts = row_slices(len(rows), len(self.landmarks))
        return np.concatenate([(self.kernel(rows[part]) - self.kernel_means) @ self.projection for part in parts])
