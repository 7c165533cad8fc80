from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.gibbs.latent_normal import NormalLatentState
from fastirt.kernels.model.families import ItemSet
from fastirt.kernels.model.parameters import ParameterMap
from fastirt.utils.arrays import Indices

class ShiftRule(IntEnum):
    UNCHANGED = -1
    WITH_THETA = -2
    AGAINST_MEAN_SLOPE = -3

@final
class ScaleMoves:
    def __init__(
        self,
        *,
        items: ItemSet,
        parameters: ParameterMap,
        latent_state: NormalLatentState,
        shift_rules: Indices | None,
        scale_exponents: NDArray[np.int8] | None,
    ) -> None: ...
