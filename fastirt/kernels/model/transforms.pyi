from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats

class Constraint(IntEnum):
    REAL = 0
    POSITIVE = 1
    LOG_GUESSING = 2
    BELOW_PREVIOUS = 3

class PopulationRole(IntEnum):
    UNRELATED = 0
    MEAN = 1
    SD = 2
    COEFFICIENT = 3

@final
class ParameterTransform:
    def __init__(
        self,
        *,
        constraints: NDArray[np.uint8],
        intercept_counts: NDArray[np.uint8],
        population_roles: NDArray[np.uint8],
        person_proportions: Floats,
        reference_mean: float,
        reference_sd: float,
    ) -> None: ...
    def constrain_point(self, unconstrained: Floats) -> Floats: ...
    def unconstrain_points(self, free_parameters: Floats) -> Floats: ...
