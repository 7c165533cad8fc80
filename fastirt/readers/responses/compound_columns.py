"""Persons and items of a long table that several columns name together, as in ``term+vote``."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastirt.data.name_matching import find_column_index
from fastirt.errors import InputError
from fastirt.readers.limits import MAX_CODE_COUNT
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.formatting import quote_value


def append_compound_column(
    table: EncodedTable, name: str, part_names: Sequence[str]
) -> EncodedTable:
    """Return `table` with the full column `name`, which joins the columns `part_names` with +.

    A cell is empty if any of its parts is.
    """
    columns = [
        find_column_index(table.source_name, table.header, part_name, "--long")
        for part_name in part_names
    ]
    row_codes = np.zeros(table.row_count, np.intp)
    for column in columns:
        pair_codes = table.compute_pair_codes(column, row_codes)
        _, first_rows, row_codes = np.unique(pair_codes, return_index=True, return_inverse=True)
    text_codes = {"": 0}
    new_codes = np.zeros(len(first_rows), np.int32)
    for combination in np.argsort(first_rows).tolist():  # in order of first appearance
        row = int(first_rows[combination])
        parts = [table.get_cell_text(row, column) for column in columns]
        text = "+".join(parts) if all(parts) else ""
        if text and text in text_codes:
            raise InputError(
                f"{table.format_location(row, columns[0])}: two different combinations of {name} "
                f"are both written {quote_value(text)}. Remove the + from these columns."
            )
        new_codes[combination] = text_codes.setdefault(text, len(text_codes))
    codes = new_codes[row_codes]
    saturated_codes = np.minimum(codes, MAX_CODE_COUNT + 1).astype(np.uint8)
    return replace(
        table,
        header=[*table.header, name],
        distinct_texts=[*table.distinct_texts, tuple(text_codes)],
        codes=np.ascontiguousarray(np.column_stack([table.codes, saturated_codes])),
        full_codes={**table.full_codes, len(table.header): codes},
    )
