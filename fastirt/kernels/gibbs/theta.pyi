from typing import Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Floats, Indices

NO_FAILURE: int

@type_check_only
class EquivalenceClassArrays(Protocol):
    @property
    def row_offsets(self) -> Indices: ...
    @property
    def item_category_indices(self) -> NDArray[np.int32]: ...
    @property
    def correct_bitset(self) -> NDArray[np.uint32] | None: ...
    @property
    def representative_rows(self) -> Indices: ...
    @property
    def population_indices(self) -> Indices: ...
    @property
    def member_offsets(self) -> Indices: ...
    @property
    def member_indices(self) -> Indices: ...

@final
class ThetaConditionals:
    def __init__(
        self, items: ItemSet, classes: EquivalenceClassArrays, mode_estimates: Floats
    ) -> None: ...
    @property
    def evaluation_count(self) -> int: ...
    def draw_theta(
        self,
        values: Floats,
        mean: Floats,
        sd: Floats,
        theta: Floats,
        generator: np.random.Generator,
    ) -> int: ...
