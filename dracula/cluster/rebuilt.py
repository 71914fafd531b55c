"""Clusters among the spectra that an autoencoder rebuilds from the features.

Each seed warps the features in its own way, which moves the borders of k-means. The rebuilt spectra hardly vary.
"""

from dataclasses import dataclass

import numpy as np

from dracula.cluster.methods.base import NearestPoint
from dracula.core.arrays import Array, sample_rows
from dracula.embed.autoencoder.reducer import AutoencoderModel, decode
from dracula.embed.pca import principal_axes
from dracula.nn.layers import Layers

_COMPONENTS = 10
"""Of the rebuilt spectra. More change no cluster of the type Ia."""
_MOST_SAMPLED = 5000
_LARGEST_FEATURE = 1e6


def networks_for(reducer: AutoencoderModel, features: Array) -> list[Layers]:
    """The decoders, changed to give the principal components of the spectra that these `features` stand for."""
    some = features[sample_rows(len(features), _MOST_SAMPLED)]
    rebuilt = reducer.inverse_transform(some.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE))
    axes = principal_axes(rebuilt, min(_COMPONENTS, *rebuilt.shape))[1]
    turn = (reducer.compression.basis @ axes.T).astype(np.float32)
    return [[*layers, [weights @ turn, biases @ turn]] for *layers, (weights, biases) in reducer.decoders]


def points_of(networks: list[Layers], features: Array) -> Array:
    """(rows, components)"""
    return decode(networks, features.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE)).astype(float)


@dataclass
class NearestRebuilt(NearestPoint):
    """The cluster whose centre is nearest to the spectrum that a row's features stand for."""

    networks: list[Layers] | None = None

    def clustered_points(self, features: Array) -> Array:
        assert self.networks is not None
        return points_of(self.networks, features)

    def assign_around(self, features: Array, roots: Array, draws: Array) -> Array:
        """The networks are taken as linear within each row's errors, since so many draws would take long."""
        ahead, behind = (
            self.clustered_points((features[:, None] + one).reshape(-1, features.shape[1])) for one in (roots, -roots)
        )
        slopes = ((ahead - behind) / 2).reshape(*features.shape, -1)
        points = self.clustered_points(features)[:, None] + draws @ slopes
        return super().assign(points.reshape(-1, points.shape[2])).reshape(len(features), -1)

    def assign(self, features: Array) -> Array:
        return super().assign(self.clustered_points(features))
