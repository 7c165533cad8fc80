from typing import Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Floats, Indices

@type_check_only
class ResponseArrays(Protocol):
    @property
    def item_count(self) -> int: ...
    @property
    def row_offsets(self) -> Indices: ...
    @property
    def item_index(self) -> NDArray[np.int32]: ...
    @property
    def category_index(self) -> NDArray[np.uint8]: ...

@final
class ResponsesByItem:
    @property
    def respondent_indices(self) -> NDArray[np.int32]: ...
    @property
    def item_offsets(self) -> Indices: ...
    def __init__(
        self,
        responses: ResponseArrays,
        *,
        respondent_rows: Indices,
        dif_groups: Indices,
        dif_group_count: int,
        weights: Floats,
    ) -> None: ...
    def compute_residuals(
        self,
        *,
        items: ItemSet,
        values: Floats,
        theta: Floats,
        bin_indices: Indices,
        bin_count: int,
        out: NDArray[np.float32],
        include_respondent_sums: bool,
    ) -> tuple[Floats, Floats, Floats]: ...
