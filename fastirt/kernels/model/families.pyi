import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats, Indices

class ItemSet:
    item_count: int
    threshold_count: int
    total_category_count: int
    max_category_count: int
    def __init__(
        self,
        threshold_offsets: Indices,
        is_adjacent: NDArray[np.uint8],
        has_guessing: NDArray[np.uint8],
    ) -> None: ...
    @property
    def max_adjacent_logit_count(self) -> int: ...
    def compute_probabilities(self, values: Floats, theta: Floats) -> Floats: ...
