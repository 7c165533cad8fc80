"""The fields of records that run files store since format 2, as JSON.

To store a new field, add one line to `ADDED_FIELDS`. A study's fingerprint then covers it too.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastirt.data.coding_rules import CodingRules
from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.model.spec import ModelSpec


class AddedField(NamedTuple):
    """How one field is stored.

    Parameters
    ----------
    attribute : str
        The name of the field in Python.
    absent_value : object
        Its value in a file that lacks it. This must select the behavior that such a file was
        written with, which need not be the field's default.
    decode : callable, optional
        Converts a stored value other than None, in which every JSON array is a tuple. Arrays and
        sets are stored as JSON arrays, and named tuples and dataclasses as objects.
    """

    attribute: str
    absent_value: object = None
    decode: Callable[[Any], object] | None = None


# For each record, its fields by stored key.
ADDED_FIELDS: dict[type, dict[str, AddedField]] = {
    ModelSpec: {
        "prior_version": AddedField("prior_version", 1),
        "fix_anchors": AddedField("fix_anchors", False),
        "keep_drifted": AddedField("keep_drifted", True),
        "follows_bank": AddedField("follows_bank", False),
        "forms": AddedField("forms", ()),
        "imputes_covariates": AddedField("imputes_covariates", False),
        "corrects_design_effect": AddedField("corrects_design_effect", False),
    },
    Bank: {
        "coding_rules": AddedField("coding_rules", None, lambda values: CodingRules(**values)),
        "reference_population": AddedField("reference_population"),
        "has_table_errors": AddedField("has_table_errors", False),
    },
    Responses: {
        "coding_rules": AddedField("coding_rules", None, lambda values: CodingRules(**values)),
        "has_integer_ids": AddedField("has_integer_ids", False),
        "item_info": AddedField("item_info", {}),
    },
}


def encode_added_fields(record: object) -> dict[str, object]:
    """Return the added fields of `record` by stored key, as values that JSON can represent."""
    return {
        key: _convert_to_json(getattr(record, field.attribute))
        for key, field in ADDED_FIELDS[type(record)].items()
    }


def decode_added_fields(record_class: type, stored_values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the added fields of `record_class` by attribute, from parsed JSON `stored_values`."""
    values = {}
    for key, field in ADDED_FIELDS[record_class].items():
        if key not in stored_values:
            values[field.attribute] = field.absent_value
            continue
        value = _convert_lists_to_tuples(stored_values[key])
        values[field.attribute] = (
            field.decode(value) if field.decode and value is not None else value
        )
    return values


def restore_absent_values(spec: ModelSpec) -> ModelSpec:
    """Return `spec` with the behavior of format 1 in each added field that has its default."""
    defaults = {member.name: member.default for member in fields(spec)}
    changes: dict[str, Any] = {
        field.attribute: field.absent_value
        for field in ADDED_FIELDS[ModelSpec].values()
        if getattr(spec, field.attribute) == defaults[field.attribute]
    }
    return replace(spec, **changes)


def _convert_to_json(value: Any) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _convert_to_json(entry) for key, entry in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    return list(map(_convert_to_json, value)) if isinstance(value, list | tuple) else value


def _convert_lists_to_tuples(value: object) -> object:
    if isinstance(value, dict):
        return {key: _convert_lists_to_tuples(entry) for key, entry in value.items()}
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value
