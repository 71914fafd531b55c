"""A scikit-learn estimator that the user gives in place of one of our methods."""

import hashlib
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.core.parameters import Parameters


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def method_name(method: Any) -> str:
    """An estimator's class, or the text that names one of our methods."""
    if isinstance(method, type):
        raise InputError(f"{method.__name__} is a class; give an estimator, as in {method.__name__}(3)")
    if not (isinstance(method, str) or is_estimator(method)):
        raise InputError(f"a method is a name, or a scikit-learn estimator, and {method!r:.60} is neither")
    return method if isinstance(method, str) else type(method).__name__


def copy_with(estimator: Any, settings: Mapping[str, Any]) -> Any:
    """An unfitted copy, with some of its parameters changed."""
    from sklearn.base import clone

    known = _parameters(estimator)
    if unknown := settings.keys() - known.keys():
        listed = ", ".join(known) or "none"
        raise InputError(f"{method_name(estimator)} has no parameter {unknown.pop()}; its parameters are {listed}")
    copy = clone(estimator, safe=False)
    return copy.set_params(**settings) if settings else copy


def _parameters(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


def _recorded(value: Any) -> Any:
    """A parameter as a record holds it, which is the same in every run."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(_recorded(one)) for one in value)}]"
    if isinstance(value, np.ndarray):
        return f"array {hashlib.sha256(value.tobytes()).hexdigest()[:12]}"
    if code := getattr(value, "__code__", None):
        body = code.co_code + _recorded((code.co_consts, code.co_names)).encode()
        return f"{value.__name__} {hashlib.sha256(body).hexdigest()[:12]}"
    return method_name(value) if is_estimator(value) else re.sub(r" at 0x\w+", "", repr(value))


class OwnEstimator(Parameters):
    """The settings of such a method are the estimator itself."""

    estimator: Any

    @property
    def estimator_name(self) -> str:
        return method_name(self.estimator)

    def effective(self) -> dict[str, Any]:
        return {name: _recorded(value) for name, value in _parameters(self.estimator).items()}

    @contextmanager
    def running(self, seed: int, note: Callable[[str], None]) -> Iterator[Any]:
        """A copy to fit, with the seed wherever it has none. Its warnings become notes, and its errors ours."""
        unseeded = [name for name, value in _parameters(self.estimator).items() if value is None]
        copy = copy_with(self.estimator, {name: seed for name in unseeded if name.endswith("random_state")})
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            try:
                yield copy
            except (InputError, MemoryError):
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
                raise InputError(f"{self.estimator_name} failed ({cause}); change it or its settings") from None
        for message in dict.fromkeys(str(one.message).splitlines()[0][:200] for one in caught if str(one.message)):
            note(f"{self.estimator_name} warns: {message}")
