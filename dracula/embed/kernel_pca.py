"""Kernel PCA."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from dracula.core.arrays import Array
from dracula.core.parameters import Count
from dracula.embed.base import Context
from dracula.embed.landmarks import LandmarkModel, LandmarkParameters, choose_landmarks, embed_kernel


class KernelPcaParameters(LandmarkParameters):
    """Kernel PCA. It cannot reconstruct."""

    n_components: Count = 6
    """Number of features."""
    kernel: Literal["linear", "poly", "rbf", "sigmoid", "cosine"] = "linear"
    """The kernel."""
    gamma: PositiveFloat | None = None
    """Scale of the poly, rbf and sigmoid kernels. Unset: one over the number of columns."""
    degree: Count = 3
    """Degree of the poly kernel."""
    coef0: float = 1.0
    """Constant in the poly and sigmoid kernels."""

    def unused(self) -> set[str]:
        used = {"poly": {"gamma", "degree", "coef0"}, "sigmoid": {"gamma", "coef0"}, "rbf": {"gamma"}}
        return {"gamma", "degree", "coef0"} - used.get(self.kernel, set())


def _kernel(rows: Array, landmarks: Array, options: dict[str, Any]) -> Array:
    from sklearn.metrics import pairwise_kernels

    return np.asarray(pairwise_kernels(rows, landmarks, filter_params=True, **options))


@dataclass
class KernelPcaModel(LandmarkModel):
    """PCA in the space that a kernel implies."""

    name = "kpca"
    parameters = KernelPcaParameters

    options: dict[str, Any]

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: KernelPcaParameters, context: Context) -> Self:
        landmarks = choose_landmarks(matrix, "kpca", settings, context)
        options = {"metric": settings.kernel, **settings.model_dump(include={"gamma", "degree", "coef0"})}
        advice = "Try another kpca_kernel or kpca_gamma, or a lower kpca_n_components."
        solver = "arpack" if len(landmarks) > max(500, 10 * settings.n_components) else "dense"
        kernel = _kernel(landmarks, landmarks, options)
        model = cls(landmarks, *embed_kernel(kernel, settings.n_components, advice, eigen_solver=solver), options)
        return model.without_training_rows() or model

    def without_training_rows(self) -> Self | None:
        if self.options["metric"] != "linear":
            return None
        # A linear kernel's landmarks and projection multiply out to one axis for each feature.
        axes, offsets = self.projection.T @ self.landmarks, self.kernel_means @ self.projection
        return type(self)(axes, offsets, np.eye(len(axes)), self.options)

    def kernel(self, rows: Array) -> Array:
        return _kernel(rows, self.landmarks, self.options)
