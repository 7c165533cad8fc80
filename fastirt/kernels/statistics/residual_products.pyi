import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats, Indices

def sum_pair_products(
    item_offsets: Indices,
    respondent_indices: NDArray[np.int32],
    residuals: NDArray[np.float32],
    variances: NDArray[np.float32],
    weights: Floats,
    person_counts: Floats,
    first_items: Indices,
    second_items: Indices,
) -> Floats: ...
def sum_by_respondent(
    item_offsets: Indices,
    respondent_indices: NDArray[np.int32],
    response_values: NDArray[np.float32],
    loadings: Floats,
    partition_indices: Indices,
) -> Floats: ...
def sum_by_item(
    item_offsets: Indices,
    respondent_indices: NDArray[np.int32],
    response_values: NDArray[np.float32],
    scores: Floats,
    partition_indices: Indices,
    partition_count: int,
) -> Floats: ...
def find_most_correlated_items(
    signatures: NDArray[np.uint64], item_indices: Indices
) -> Indices: ...
