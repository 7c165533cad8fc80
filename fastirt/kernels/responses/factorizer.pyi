from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats

def format_cell_value(value: object) -> str: ...

@final
class ColumnFactorizer:
    codes: NDArray[np.uint8]
    full_codes: NDArray[np.int32]
    def __init__(
        self, row_count: int, column_count: int, full_column_indices: Sequence[int]
    ) -> None: ...
    def get_distinct_texts(self) -> list[tuple[str, ...]]: ...
    def encode_numbers(self, values: Floats, first_row: int, first_column: int) -> None: ...
    def encode_values(
        self, values: list[Any], column_count: int, first_row: int, first_column: int
    ) -> None: ...
    def encode_text(
        self,
        text: str,
        *,
        separator: str,
        byte_offset: int,
        first_line_number: int,
        has_header: bool,
        pad_rows: bool,
        line_numbers: NDArray[np.int32],
    ) -> tuple[int, int, int]: ...
