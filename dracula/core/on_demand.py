"""A sequence whose items are made only when they are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

Item = TypeVar("Item", covariant=True)


class Numbered(Protocol[Item]):
    """A list, or an `OnDemand`."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Item: ...

    def __iter__(self) -> Iterator[Item]: ...


@dataclass(frozen=True)
class OnDemand(Generic[Item]):
    """So one target of a survey's file costs no more to read than a file of its own would."""

    length: int
    make: Callable[[int], Item]
    """Gives the item with this number, from 0. It is called anew each time."""

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Item:
        return self.make(range(self.length)[index])

    def __iter__(self) -> Iterator[Item]:
        return map(self.make, range(self.length))
