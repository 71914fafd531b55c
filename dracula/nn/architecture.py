"""The sizes of a network, and how it is trained. Nothing here loads JAX."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """One network, and how it is trained."""

    hidden: tuple[int, ...]
    learning_rate: float
    convolutions: tuple[tuple[int, int, int, int], ...] = ()
    """Channels, kernel width, stride and pooling of each."""
    weight_decay: float = 0
    steps: int = 0
    """On 1,500 rows; 0 stands for the paper's 20 epochs."""
    noise: float = 0
    """Typical σ of the noise added to its inputs on 1,500 rows. Fewer rows get more."""
    batch_size: int = 32
