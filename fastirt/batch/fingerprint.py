"""The hash of a fit's data and options, by which a study recognizes its earlier fits.

Run files store the fingerprint, so the hashed keys are part of the file format and are spelled out
here. A field that is not listed is hashed under its own name unless it has its value of format
1, which is its default unless `ADDED_FIELDS` gives another. A new option therefore distinguishes
the fits that set it, and leaves other fingerprints unchanged.
"""

import hashlib
import json
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from typing import Any

from numpy.dtypes import StringDType

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.families import ItemFamily
from fastirt.jobs.fit_request import FitRequest
from fastirt.model.spec import ModelSpec
from fastirt.options.sampling import SamplingSettings
from fastirt.store.added_fields import ADDED_FIELDS

# For each class, the hashed key of each field. None excludes a field that does not affect the
# draws, or that `FitIdentity` holds separately.
HASHED_KEYS: dict[type, dict[str, str | None]] = {
    FitRequest: {
        "model_option": "model",
        "base_spec": "choices",
        "bank": "bank",
        "settings": "settings",
        "command": None,
        "released_items": "released",
    },
    ModelSpec: {
        "families": "models",
        "priors": "priors",
        "signed": "signed",
        "positive": "positive",
        "pool_items": "pool_items",
        "anchors": "anchors",
        "group": "group",
        "reference": "reference",
        "regress": "regress",
        "dif": "dif",
    },
    SamplingSettings: {
        "iter": "iter",
        "burn": "burn",
        "thin": "thin",
        "chains": "chains",
        "seed": None,
        "sampler": "sampler",
        "ess": "ess",
        "max_iter": "max_iter",
        "keep_theta": "keep_theta",
    },
    Bank: {
        "items": "items",
        "families": "models",
        "category_counts": "grades",
        "category_labels": "categories",
        "point": "point",
        "draws": "draws",
        "population_assumed": "population_assumed",
        "provenance": None,
        "coding_rules": None,
        "reference_population": None,
    },
    BankParameters: {
        "slope": "slope",
        "intercept": "intercept",
        "guessing": "guessing",
        "mean": "mean",
        "sd": "sd",
    },
    Responses: {
        "person_ids": "persons",
        "item_names": "items",
        "category_labels": "categories",
        "row_offsets": "start",
        "item_index": "item",
        "category_index": "grade",
        "frequency_weights": "count",
        "sampling_weights": "weight",
        "person_columns": "columns",
        "read_metadata": None,
        "coding_rules": None,
        "has_integer_ids": None,
    },
}


def compute_fingerprint(value: object) -> str:
    """Return the SHA-256 digest of `value`, which may contain dataclasses, sets and arrays."""
    serialized = json.dumps(value, default=_serialize_object, sort_keys=True)
    return hashlib.sha256(serialized.encode()).hexdigest()


def _serialize_object(value: Any) -> object:
    if isinstance(value, ItemFamily):
        return value.name
    if isinstance(value, Responses) and value.has_integer_ids:  # format 1 has such IDs as text
        value = replace(value, person_ids=value.person_ids.astype(StringDType()))
    if is_dataclass(value):
        return _serialize_fields(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if value.dtype.kind in "OUT":
        return value.tolist()
    return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()


def _serialize_fields(instance: Any) -> dict[str, object]:
    keys = HASHED_KEYS.get(type(instance), {})
    serialized = {key: getattr(instance, name) for name, key in keys.items() if key is not None}
    absent_values = {
        added_field.attribute: added_field.absent_value
        for added_field in ADDED_FIELDS.get(type(instance), {}).values()
    }
    for member in fields(instance):
        value = getattr(instance, member.name)
        omitted_value = absent_values.get(member.name, _get_default(member))
        is_omitted = type(value) is type(omitted_value) and value == omitted_value
        if member.name not in keys and not is_omitted:
            serialized[member.name] = value
    return serialized


def _get_default(member: Field[Any]) -> object:
    return member.default if member.default_factory is MISSING else member.default_factory()
