"""The table of item parameter drift: how far each anchor item departs from its bank's values.

A fit computes it before sampling, and stores it as JSON in the run's attribute `drift`.
"""

import json

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.frequency_weights import count_respondents
from fastirt.analysis.posterior import Posterior
from fastirt.errors import GridError, InputError
from fastirt.kernels.responses.sparse_reductions import sum_by_column
from fastirt.model.compiled import CompiledModel
from fastirt.table.table import Table
from fastirt.utils.threads import ParallelMap

DRIFT_ATTRIBUTE = "drift"
RELEASED_FLAG = "released"
RETAINED_FLAG = "drift"
MAX_AUTOMATIC_PARAMETERS = 1500  # of a run that stores no table, which is computed on each use
NORMAL_CRITICAL_VALUE = 1.959964  # the 97.5% quantile
DECIMAL_PLACES = 6
_COLUMN_TYPES: dict[str, type | StringDType] = {
    "item": StringDType(),
    "n": np.intp,
    "flag": str,
}


def build_drift_table(posterior: Posterior, parallel_map: ParallelMap = map) -> Table:
    """Return the drift table of `posterior`: the stored one, or a new one for a run of format 1."""
    if posterior.model_spec.anchors is None:
        raise InputError(
            "This run has no anchor items to check for drift: it was fitted without --anchor."
        )
    stored_text = posterior.run_file.text_attributes.get(DRIFT_ATTRIBUTE)
    if stored_text is None:
        drift = compute_drift(posterior.compiled_model, parallel_map)
    else:
        drift = _decode_drift(stored_text)
    if isinstance(drift, str):
        raise InputError(drift)
    return drift


def compute_drift_if_inexpensive(
    posterior: Posterior, parallel_map: ParallelMap = map
) -> Table | str:
    """Return the drift table of `posterior`, or a message if it is too slow or not computable."""
    if DRIFT_ATTRIBUTE not in posterior.run_file.text_attributes:
        compiled_model = posterior.compiled_model
        parameter_count = compiled_model.layout.free_count + 2 * len(compiled_model.anchor_indices)
        if parameter_count > MAX_AUTOMATIC_PARAMETERS:
            return "The anchors have not been checked for drift. Run `fastirt export RUN drift`."
    try:
        return build_drift_table(posterior, parallel_map)
    except InputError as error:
        return str(error.args[0])


def compute_drift(compiled_model: CompiledModel, parallel_map: ParallelMap) -> Table | str:
    """Return each anchor's shift and slope ratio, or a message if they cannot be computed.

    The shift is on the theta scale, and is positive if the item has become harder.
    """
    from fastirt.analysis.invariance.drift_estimation import estimate_drift_effects

    responses = compiled_model.responses
    spec = compiled_model.spec
    assert spec.anchors is not None
    try:
        effects = estimate_drift_effects(responses, spec, parallel_map)
    except GridError:
        return (
            "Drift cannot be computed: some posteriors of theta are too narrow for the "
            "quadrature grid."
        )
    slope = np.where(spec.anchors.point.slope[0] == 0, np.nan, spec.anchors.point.slope[0])
    shift = effects.shift / slope
    shift_sd = effects.shift_sd / np.abs(slope)
    response_counts = sum_by_column(
        responses.row_offsets,
        responses.item_index,
        count_respondents(compiled_model).astype(float),
        responses.item_count,
    )
    flag = RETAINED_FLAG if spec.keep_drifted else RELEASED_FLAG
    columns = {
        "item": np.array(spec.anchors.items, StringDType()),
        "n": response_counts[compiled_model.anchor_indices].astype(np.intp),
        "flag": np.where(effects.has_drifted, flag, ""),
        "shift": shift,
        "shift_sd": shift_sd,
        "shift_lower": shift - NORMAL_CRITICAL_VALUE * shift_sd,
        "shift_upper": shift + NORMAL_CRITICAL_VALUE * shift_sd,
        "slope_ratio": effects.slope_ratio,
        "slope_ratio_sd": effects.slope_ratio_sd,
    }
    return Table(columns, DECIMAL_PLACES)


def count_tested_anchors(table: Table) -> int:
    """Return the number of anchors in the drift `table` that could be compared with the others."""
    return int(np.count_nonzero(~np.isnan(table["shift"])))


def encode_drift(drift: Table | str) -> str:
    """Return a result of `compute_drift` as JSON, with null for NaN."""
    if isinstance(drift, str):
        return json.dumps(drift)
    columns = {name: column.tolist() for name, column in drift.columns.items()}
    for name in columns.keys() - _COLUMN_TYPES.keys():
        columns[name] = [None if np.isnan(value) else value for value in columns[name]]
    return json.dumps(columns)


def _decode_drift(text: str) -> Table | str:
    stored = json.loads(text)
    if isinstance(stored, str):
        return stored
    columns = {
        name: np.array(values, _COLUMN_TYPES.get(name, float)) for name, values in stored.items()
    }
    return Table(columns, DECIMAL_PLACES)
