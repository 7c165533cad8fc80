import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Indices

def count_codes(
    codes: NDArray[np.uint8], column_indices: Indices, code_offsets: Indices
) -> Indices: ...
def pack_responses(
    codes: NDArray[np.uint8],
    column_indices: Indices,
    code_offsets: Indices,
    code_frequencies: Indices,
    code_categories: bytes,
    missing_category: int,
) -> tuple[Indices, NDArray[np.int32], NDArray[np.uint8]]: ...
