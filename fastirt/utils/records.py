"""Immutable record classes that are quick to define."""

from dataclasses import dataclass, field
from typing import dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def define_record[Class: type](record_class: Class) -> Class:
    """Make `record_class` a dataclass with only `__init__`. Instances compare by identity.

    mypy treats it as frozen. Generating the methods that enforce this at run time, and `__repr__`,
    would triple the time that each class adds to start-up.
    """
    dataclass(record_class, eq=False, repr=False, match_args=False)
    return record_class
