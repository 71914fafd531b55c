"""The two kinds of failure that are reported without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The user's config or input is wrong. Commands print the message and exit with status 2."""


class LeftOut(InputError):
    """A spectrum can be read, but is kept out for another reason."""


class RunError(RuntimeError):
    """Something outside the input failed (a server, a worker). Commands exit with status 1."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, usually a file, in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
