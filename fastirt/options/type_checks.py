"""Run-time type checks that are derived from annotations."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin

from fastirt.errors import InputError

# The abstract classes also accept NumPy's scalars and arrays.
_ACCEPTED_CLASSES: dict[type, type] = {int: Integral, float: Real, Sequence: Iterable}
_DESCRIPTIONS: dict[object, str] = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "a string",
    os.PathLike: "a path",
    Callable: "a function",
    Iterable: "a list",
    Sequence: "a list",
    Mapping: "a mapping",
}


@cache
def list_member_classes(annotation: Any) -> tuple[type, ...]:
    """Return the distinct classes in `annotation`, with aliases and unions expanded.

    Type arguments are dropped, so `Sequence[str] | None` gives `(Sequence, NoneType)`.
    """
    if isinstance(annotation, TypeAliasType):
        return list_member_classes(annotation.__value__)
    if get_origin(annotation) is Union:
        members = [cls for member in get_args(annotation) for cls in list_member_classes(member)]
        return tuple(dict.fromkeys(members))
    if annotation is Any:
        return (object,)
    return (get_origin(annotation) or annotation or NoneType,)


def validate_type(name: str, value: object, annotation: Any, description: str = "") -> None:
    """Raise `InputError` unless `value` of the argument `name` conforms to `annotation`.

    `description` replaces the generated description of the expected type.
    """
    classes = list_member_classes(annotation)
    if not any(_is_instance(value, cls) for cls in classes):
        raise InputError(
            f"{name} is {value!r}; expected {description or _describe_classes(classes)}."
        )


def _is_instance(value: object, cls: type) -> bool:
    if isinstance(value, _ACCEPTED_CLASSES.get(cls, cls)):
        return True
    if cls is not bool:
        return False
    import numpy as np

    return value is None or isinstance(value, np.bool_)  # None leaves a flag unset.


def _describe_classes(classes: Iterable[type]) -> str:
    return ", or ".join(
        _DESCRIPTIONS.get(cls, f"an instance of {cls.__name__}")
        for cls in classes
        if cls is not NoneType
    )
