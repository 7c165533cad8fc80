from typing import final

from fastirt.kernels.model.parameters import ParameterMap
from fastirt.utils.arrays import Floats, Indices

@final
class NormalLatentState:
    def __init__(
        self, parameters: ParameterMap, population_indices: Indices, theta: Floats
    ) -> None: ...
