from typing import Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.families import ItemSet
from fastirt.kernels.model.parameters import ParameterMap
from fastirt.utils.arrays import Floats, Indices

MAX_NODE_COUNT: int
LANE_COUNT: int
WEIGHT_PADDING: int

@type_check_only
class PatternArrays(Protocol):
    @property
    def pattern_offsets(self) -> Indices: ...
    @property
    def table_rows(self) -> NDArray[np.int32]: ...
    @property
    def product_factors(self) -> NDArray[np.int32]: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def population_indices(self) -> NDArray[np.uint32]: ...
    @property
    def population_offsets(self) -> Indices: ...
    @property
    def population_sizes(self) -> Floats: ...
    @property
    def intercept_corrections(self) -> Floats: ...

@final
class MarginalLikelihood:
    def __init__(
        self,
        *,
        items: ItemSet,
        parameters: ParameterMap,
        patterns: PatternArrays,
        grid: Floats,
        reference_mean_index: int,
        reference_sd_index: int,
    ) -> None: ...
    def evaluate_log_densities(
        self, positions: Floats, gradients: Floats | None = None
    ) -> Floats: ...
