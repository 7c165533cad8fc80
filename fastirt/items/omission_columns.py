"""The columns of an item table that record a calibration's rule for omitted responses.

Item tables are often published, so they never contain the answer key.
"""

from collections.abc import Sequence

import numpy as np
from numpy.dtypes import StringDType

from fastirt.data.coding_rules import CodingRules
from fastirt.data.labels import normalize_code
from fastirt.errors import InputError
from fastirt.utils.arrays import Array

OMISSION_COLUMN_NAMES = ("omitted_rule", "not_reached_rule")
_BLANK_CODES = frozenset({"", "blank"})


def build_omission_columns(rules: CodingRules | None, item_count: int) -> dict[str, Array]:
    """Return a constant column for each rule of `rules` that can score an empty cell as wrong."""
    if rules is None:
        return {}
    is_blank_wrong = not _BLANK_CODES.isdisjoint(map(normalize_code, rules.wrong))
    values = ("wrong" if is_blank_wrong else None, rules.not_reached)
    return {
        name: np.full(item_count, value, StringDType())
        for name, value in zip(OMISSION_COLUMN_NAMES, values, strict=True)
        if value is not None
    }


def parse_omission_columns(
    source_name: str, columns: Sequence[Sequence[str]]
) -> CodingRules | None:
    """Parse the cells of `OMISSION_COLUMN_NAMES` in `columns`. An absent column has no cells."""
    values = []
    for name, cells in zip(OMISSION_COLUMN_NAMES, columns, strict=True):
        codes = set(map(normalize_code, cells)) - {""}
        if len(codes) > 1 or not codes <= {"wrong", "missing"}:
            raise InputError(
                f"{source_name}: {name} must be either wrong or missing for the whole table."
            )
        values.append(codes.pop() if codes else None)
    omitted, not_reached = values
    if omitted is None and not_reached is None:
        return None
    return CodingRules(
        missing=("blank",) if omitted == "missing" else (),
        wrong=("blank",) if omitted == "wrong" else (),
        not_reached=not_reached,
    )
