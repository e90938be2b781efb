"""An argument of the wrong type is reported by its name, wherever it came to grief."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from .errors import wrong_type

P = ParamSpec("P")
T = TypeVar("T")

# For an annotation, what else serves as well, and the words for it.
_PLAIN: dict[Any, tuple[Any, str]] = {
    Path: (str | os.PathLike, "a path"),
    str: (str, "text"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: (object, "true or false"),
    Callable: (Callable, "a function"),
    Mapping: (Mapping, "a dict"),
    NoneType: (NoneType, "None"),
}


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Turns the errors that a wrong type causes into an `InputError`.

    The annotations are consulted only after such an error, so whatever happens to work still does.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        given = signature.bind(*arguments, **options).arguments
        try:
            return function(*arguments, **options)
        except (TypeError, AttributeError, ValueError) as error:
            for name, value in given.items():
                kinds = _kinds(signature.parameters[name].annotation)
                if not any(isinstance(value, kind) for kind, _ in kinds):
                    words = [word for _, word in kinds]
                    words = [word for word in words if word != "text" or "a path" not in words]
                    raise wrong_type(name, " or ".join(dict.fromkeys(words)), value) from error
            raise

    return run


def _kinds(annotation: Any) -> list[tuple[Any, str]]:
    kind = get_origin(annotation) or annotation
    if kind in (Union, UnionType):
        return [one for part in get_args(annotation) for one in _kinds(part)]
    if kind in _PLAIN:
        return [_PLAIN[kind]]
    if kind is Any or not isinstance(kind, type):
        return [(object, "anything")]
    if issubclass(kind, Iterable):
        return [(Iterable, "an array" if kind.__name__ == "ndarray" else "a list")]
    return [(kind, f"a {kind.__name__}")]
