"""The inputs of a run, stored so that its file is self-contained: responses, model and bank.

The readers raise `ValueError` for inconsistent contents. The kernels index by these values without
bounds checks, so every index is validated here.
"""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.responses import MISSING_CATEGORY, Responses
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.families import get_families
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.store.added_fields import decode_added_fields, encode_added_fields
from fastirt.store.hdf5 import ROOT_GROUP, Dimensions, GroupWriter
from fastirt.utils.arrays import Floats, compute_offsets

if TYPE_CHECKING:
    from fastirt.store.verified_file import VerifiedFile

# Approximate stored sizes in bytes.
PERSON_LABEL_BYTES = 50
ITEM_LABEL_BYTES = 500
COLUMN_CODE_BYTES = 4
COLUMN_LABEL_BYTES = 20


class RunInputs(NamedTuple):
    """What a run is computed from, apart from its sampling settings.

    Parameters
    ----------
    responses : Responses
        The coded responses.
    model_spec : ModelSpec, optional
        The model, if item parameters are estimated.
    bank : Bank, optional
        The item parameters, if they are fixed.
    initial_values : ndarray, optional
        The user's initial values, with one row for each of the first chains.
    """

    responses: Responses
    model_spec: ModelSpec | None = None
    bank: Bank | None = None
    initial_values: Floats | None = None


class ItemLabels(NamedTuple):
    """The names of a run's items, and the labels of each item's response categories."""

    item_names: tuple[str, ...]
    category_labels: tuple[tuple[str, ...], ...]


def estimate_input_bytes(inputs: RunInputs) -> int:
    """Estimate the bytes that `inputs` and their labels use in a run file."""
    responses = inputs.responses
    bytes_per_response = 1
    if not responses.is_complete:
        bytes_per_response += np.min_scalar_type(responses.item_count).itemsize
    byte_count = bytes_per_response * len(responses.category_index)
    byte_count += PERSON_LABEL_BYTES * responses.person_count
    byte_count += ITEM_LABEL_BYTES * responses.item_count
    for column in responses.person_columns.values():
        byte_count += COLUMN_CODE_BYTES * responses.person_count
        byte_count += COLUMN_LABEL_BYTES * len(column.labels)
    if inputs.bank is not None:
        byte_count += inputs.bank.draws_or_point.packed.nbytes
    return byte_count


def write_inputs(get_group: Callable[[str], GroupWriter], inputs: RunInputs) -> None:
    """Write `inputs`. `get_group` returns the writer of a group, given its name."""
    _write_responses(get_group("observed_data"), inputs.responses)
    bank = inputs.bank
    if inputs.model_spec is not None:
        get_group(ROOT_GROUP).write_attribute("model", _encode_model_spec(inputs.model_spec))
        bank = inputs.model_spec.anchors
    if bank is not None:
        write_bank(get_group("bank"), bank)
    if inputs.initial_values is not None and inputs.initial_values.size:
        chain_count, parameter_count = inputs.initial_values.shape
        dimensions: Dimensions = {"start": chain_count, "parameter": parameter_count}
        get_group("sampler").write_array("starts", dimensions, inputs.initial_values)


def read_initial_values(file: VerifiedFile) -> Floats | None:
    """Read the user's initial values from `file`, or return None if it has none."""
    return file.read_array("sampler/starts") if "sampler/starts" in file else None


def _encode_model_spec(spec: ModelSpec) -> str:
    # Priors are stored as numbers: text with fewer digits would change a resumed run's draws.
    priors = {
        name: [prior.distribution, prior.first_parameter, prior.second_parameter]
        for name, prior in spec.priors.items()
    }
    return json.dumps(
        {
            "models": [family.name for family in spec.families],
            "priors": priors,
            "signed": spec.signed,
            "positive": spec.positive,
            "pool_items": spec.pool_items,
            "group": spec.group,
            "reference": spec.reference,
            "regress": spec.regress,
            "dif": spec.dif,
            **encode_added_fields(spec),
        }
    )


def read_model_spec(file: VerifiedFile) -> ModelSpec | None:
    """Read the model and its anchors from `file`, or return None if the items are fixed."""
    if "model" not in file.root_attributes:
        return None
    stored_spec = json.loads(file.root_attributes["model"])
    item_count = len(file.open_dataset("observed_data/item"))
    if len(stored_spec["models"]) != item_count:
        raise ValueError("its models do not match its items")
    if not all(
        index in range(item_count) for form in stored_spec.get("forms", ()) for index in form
    ):
        raise ValueError("its forms do not match its items")
    priors = {
        name: Prior(distribution=distribution, first_parameter=first, second_parameter=second)
        for name, (distribution, first, second) in stored_spec["priors"].items()
    }
    coefficient_names = []
    if stored_spec["regress"]:
        coefficient_names = file.read_array("posterior/covariate").tolist()
    return ModelSpec(
        families=get_families(stored_spec["models"]),
        priors=priors,
        signed=stored_spec["signed"],
        positive=stored_spec["positive"],
        pool_items=stored_spec["pool_items"],
        anchors=read_bank(file),
        group=stored_spec["group"],
        reference=stored_spec["reference"],
        regress=tuple(stored_spec["regress"]),
        dif=stored_spec["dif"],
        stored_coefficient_names=tuple(coefficient_names),
        **decode_added_fields(ModelSpec, stored_spec),
    )


def _write_responses(group: GroupWriter, responses: Responses) -> None:
    person_axis: Dimensions = {"person": responses.person_ids}
    item_axis: Dimensions = {"item": np.array(responses.item_names)}
    response_axis: Dimensions = {"answer": len(responses.category_index)}
    group.write_array("answered", person_axis, responses.response_counts.astype(np.int32))
    group.write_array("grades", item_axis, responses.category_counts.astype(np.uint8))
    if not responses.is_complete:
        index_dtype = np.min_scalar_type(responses.item_count)
        group.write_array("answer_item", response_axis, responses.item_index.astype(index_dtype))
    group.write_array("answer_grade", response_axis, responses.category_index)
    if responses.frequency_weights is not None:
        group.write_array("count", person_axis, responses.frequency_weights)
    if responses.sampling_weights is not None:
        group.write_array("weight", person_axis, responses.sampling_weights)
    if responses.person_columns:
        _write_person_columns(group, responses.person_columns, person_axis)
    group.write_attribute("categories", json.dumps(responses.category_labels))
    group.write_attribute("description", json.dumps(encode_added_fields(responses)))


def _write_person_columns(
    group: GroupWriter, columns: dict[str, CategoricalColumn], person_axis: Dimensions
) -> None:
    column_axis: Dimensions = {"column": np.array(list(columns))}
    label_lists = [json.dumps(column.labels, separators=(",", ":")) for column in columns.values()]
    code_dtype = np.min_scalar_type(max(len(column.labels) for column in columns.values()))
    codes = np.array([column.codes for column in columns.values()], code_dtype)
    group.write_array("column_texts", column_axis, np.array(label_lists, StringDType()))
    group.write_array("column_code", column_axis | person_axis, codes)


def read_responses(file: VerifiedFile) -> Responses:
    """Read and validate the responses in `file`."""
    item_names, category_labels = read_item_labels(file)
    category_index = file.read_array("observed_data/answer_grade")
    has_item_index = "observed_data/answer_item" in file  # complete data are stored without it
    if has_item_index:
        item_index = file.read_array("observed_data/answer_item").astype(np.int32)
    else:
        row_count = len(category_index) // len(item_names)
        item_index = np.tile(np.arange(len(item_names), dtype=np.int32), row_count)
    responses = Responses(
        person_ids=file.read_array("observed_data/person"),
        item_names=item_names,
        category_labels=category_labels,
        row_offsets=compute_offsets(file.read_array("observed_data/answered")),
        item_index=item_index,
        category_index=category_index,
        frequency_weights=file.read_array("observed_data/count")
        if "observed_data/count" in file
        else None,
        sampling_weights=file.read_array("observed_data/weight")
        if "observed_data/weight" in file
        else None,
        person_columns=_read_person_columns(file) if "observed_data/column" in file else {},
        **read_response_description(file),
    )
    if not (
        _has_consistent_shapes(responses)
        and _has_valid_indices(responses)
        and (has_item_index or responses.is_complete)
    ):
        raise ValueError("its responses do not match its persons and items")
    return responses


def read_response_description(file: VerifiedFile) -> dict[str, Any]:
    """Read the added fields of the responses in `file`, without reading the responses."""
    text = file.read_attribute("observed_data", "description", "{}")
    return decode_added_fields(Responses, json.loads(text))


def _read_person_columns(file: VerifiedFile) -> dict[str, CategoricalColumn]:
    names = file.read_array("observed_data/column")
    label_lists = file.read_array("observed_data/column_texts")
    code_matrix = file.read_array("observed_data/column_code")
    columns = {}
    for name, label_list, codes in zip(names, label_lists, code_matrix, strict=True):
        labels = json.loads(label_list)
        if set(map(type, labels)) != {str} or not 0 <= codes.min() <= codes.max() < len(labels):
            raise ValueError(f"its column {name!r} does not match its labels")
        columns[name] = CategoricalColumn(labels, codes.astype(np.int32))
    return columns


def _has_consistent_shapes(responses: Responses) -> bool:
    person_arrays = [
        responses.response_counts,
        responses.frequency_weights,
        responses.sampling_weights,
        *(column.codes for column in responses.person_columns.values()),
    ]
    response_shape = (responses.row_offsets[-1],)
    return (
        all(array is None or array.shape == responses.person_ids.shape for array in person_arrays)
        and responses.item_index.shape == response_shape
        and responses.category_index.shape == response_shape
    )


def _has_valid_indices(responses: Responses) -> bool:
    item_index = responses.item_index
    if not (
        responses.category_index.dtype == np.uint8
        and responses.response_counts.min() >= 0
        and (responses.frequency_weights is None or responses.frequency_weights.min() >= 0)
        and 0 <= item_index.min(initial=0) <= item_index.max(initial=0) < responses.item_count
    ):
        return False
    # Item indices must increase within each row, but not across a row boundary.
    is_ordered = np.ones(len(item_index) + 1, dtype=bool)
    is_ordered[1:-1] = item_index[1:] > item_index[:-1]
    is_ordered[responses.row_offsets] = True
    category_counts = responses.category_counts.astype(np.uint8)
    return bool(is_ordered.all() and np.all(responses.category_index < category_counts[item_index]))


def read_item_labels(file: VerifiedFile) -> ItemLabels:
    """Read the item names and category labels from `file`, without reading the responses."""
    category_labels = tuple(
        map(tuple, json.loads(file.read_attribute("observed_data", "categories")))
    )
    item_names = tuple(file.read_array("observed_data/item").tolist())
    has_valid_counts = all(0 < len(labels) <= MISSING_CATEGORY for labels in category_labels)
    if len(item_names) != len(category_labels) or not has_valid_counts:
        raise ValueError("its categories do not match its items")
    return ItemLabels(item_names, category_labels)


def write_bank(group: GroupWriter, bank: Bank) -> None:
    """Write `bank` to `group`. Row 0 of each dataset is the point estimate; the rest are draws."""
    parameter_sets = [bank.point] if bank.draws is None else [bank.point, bank.draws]

    def write_rows(name: str, dimension_names: tuple[str, ...], arrays: list[Floats]) -> None:
        values = np.concatenate(arrays)
        group.write_array(name, dict(zip(dimension_names, values.shape, strict=True)), values)

    write_rows("slope", ("row", "item"), [parameters.slope for parameters in parameter_sets])
    write_rows(
        "intercept", ("row", "threshold"), [parameters.intercept for parameters in parameter_sets]
    )
    write_rows("guessing", ("row", "item"), [parameters.guessing for parameters in parameter_sets])
    write_rows("mean", ("row",), [parameters.mean for parameters in parameter_sets])
    write_rows("sd", ("row",), [parameters.sd for parameters in parameter_sets])
    description = {
        "items": bank.items,
        "models": bank.family_names,
        "categories": bank.category_labels,
        "grades": bank.category_counts.tolist(),
        **encode_added_fields(bank),
    }
    group.write_attribute("items", json.dumps(description))
    group.write_attribute("population_assumed", int(bank.population_assumed))


def read_bank(file: VerifiedFile) -> Bank | None:
    """Read and validate the fixed items or anchors in `file`, or return None if it has neither."""
    if "bank/slope" not in file:
        return None
    description = json.loads(file.read_attribute("bank", "items"))
    rows = BankParameters(
        slope=file.read_array("bank/slope"),
        intercept=file.read_array("bank/intercept"),
        guessing=file.read_array("bank/guessing"),
        mean=file.read_array("bank/mean"),
        sd=file.read_array("bank/sd"),
    )
    category_labels = description["categories"]
    bank = Bank(
        items=tuple(description["items"]),
        families=get_families(description["models"]),
        category_counts=np.array(description["grades"], dtype=np.intp),
        category_labels=None if category_labels is None else tuple(map(tuple, category_labels)),
        point=rows.select_draws(np.arange(1)),
        draws=rows.select_draws(np.arange(1, len(rows))) if len(rows) > 1 else None,
        population_assumed=bool(file.read_attribute("bank", "population_assumed")),
        **decode_added_fields(Bank, description),
    )
    if not _is_consistent_bank(bank, rows):
        raise ValueError("its bank's values do not match its items")
    return bank


def _is_consistent_bank(bank: Bank, rows: BankParameters) -> bool:
    row_count = len(rows)
    category_counts = bank.category_counts
    return bool(
        len(bank.families) == bank.item_count
        and category_counts.shape == (bank.item_count,)
        and np.all((category_counts >= 2) & (category_counts <= MISSING_CATEGORY))
        and rows.slope.shape == rows.guessing.shape == (row_count, bank.item_count)
        and rows.intercept.shape == (row_count, bank.parameter_index.threshold_count)
        and len(rows.sd) == row_count
    )
