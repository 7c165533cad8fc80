from typing import final

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.transforms import ParameterTransform
from fastirt.utils.arrays import Floats, Indices

@final
class ParameterMap:
    value_count: int
    free_count: int
    transform: ParameterTransform
    def __init__(
        self,
        *,
        transform: ParameterTransform,
        constants: Floats,
        free_value_indices: Indices,
        link_offsets: Indices,
        link_targets: Indices,
        weight_offsets: Indices,
        weights: Floats,
        prior_densities: NDArray[np.uint8],
        prior_value_indices: Indices,
        design_matrix: NDArray[np.float32],
        first_coefficient_index: int,
        first_mean_index: int,
        sd_value_indices: Indices,
    ) -> None: ...
    def compute_values(self, free_parameters: Floats) -> Floats: ...
