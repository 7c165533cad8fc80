from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Indices

def count_pairs(
    pattern_offsets: Indices,
    table_rows: NDArray[np.int32],
    pairing: NDArray[np.int32],
    pair_count: SupportsIndex,
) -> Indices: ...
def merge_pairs(
    pattern_offsets: Indices,
    table_rows: NDArray[np.int32],
    pairing: NDArray[np.int32],
    product_rows: NDArray[np.int32],
) -> None: ...
