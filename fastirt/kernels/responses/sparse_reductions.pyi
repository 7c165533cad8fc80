from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats, Indices

def compute_item_category_index(
    row_offsets: Indices,
    item_index: NDArray[np.int32],
    category_index: NDArray[np.uint8],
    category_offsets: Indices,
    row_shifts: Indices | None = None,
) -> NDArray[np.int32]: ...
def sum_by_column(
    row_offsets: Indices,
    column_indices: NDArray[np.int32],
    row_values: Floats,
    column_count: SupportsIndex,
    *,
    category_index: NDArray[np.uint8] | None = None,
    category_offsets: Indices | None = None,
) -> Floats: ...
def sum_by_row(
    row_offsets: Indices, column_indices: NDArray[np.int32], column_values: Floats
) -> Floats: ...
def sum_rest_scores(
    row_offsets: Indices,
    item_index: NDArray[np.int32],
    category_index: NDArray[np.uint8],
    frequency_weights: Indices,
    category_offsets: Indices,
    category_scores: Floats,
) -> Floats: ...
def gather_rows(
    row_offsets: Indices, column_indices: NDArray[np.int32], selected_rows: Indices
) -> NDArray[np.int32]: ...
def convert_to_csc(
    row_offsets: Indices,
    column_indices: NDArray[np.int32],
    selected_rows: Indices,
    column_count: SupportsIndex,
    *,
    groups: Indices | None = None,
    group_count: int = 1,
    entry_values: NDArray[np.uint8] | None = None,
) -> tuple[Indices, NDArray[np.int32], NDArray[np.uint8]]: ...
def hash_rows(
    row_offsets: Indices,
    column_indices: NDArray[np.int32],
    column_keys: NDArray[np.integer] | None = None,
    *,
    category_index: NDArray[np.uint8] | None = None,
    category_offsets: Indices | None = None,
) -> NDArray[np.uint64]: ...
def find_class_representatives(
    row_offsets: Indices,
    column_indices: NDArray[np.int32],
    column_keys: NDArray[np.integer] | None = None,
    row_labels: Indices | None = None,
    *,
    category_index: NDArray[np.uint8] | None = None,
    category_offsets: Indices | None = None,
) -> Indices: ...
def find_connected_items(
    row_offsets: Indices, item_index: NDArray[np.int32], item_count: int
) -> Indices: ...
