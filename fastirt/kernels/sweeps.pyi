from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.gibbs.interweaving import InterweavingMoves
from fastirt.kernels.gibbs.latent_normal import NormalLatentState
from fastirt.kernels.gibbs.parameter_blocks import BlockConditionals
from fastirt.kernels.gibbs.scale_moves import ScaleMoves
from fastirt.kernels.gibbs.theta import ThetaConditionals
from fastirt.kernels.marginal.whitened_moves import WhitenedMoves
from fastirt.utils.arrays import Floats, Indices

STALE_POSITION: float
SLICE_ONLY_STEPS: float

class Failure(IntEnum):
    NONE = 0
    THETA = 1
    PARAMETER = 2
    JOINT = 3

@final
class SweepRunner:
    failure_index: int
    def __init__(
        self,
        values: Floats,
        *,
        marginal_moves: WhitenedMoves | None = None,
        latent_state: NormalLatentState | None = None,
        theta_conditionals: ThetaConditionals | None = None,
        block_conditionals: BlockConditionals | None = None,
        interweaving_moves: InterweavingMoves | None = None,
        scale_moves: ScaleMoves | None = None,
    ) -> None: ...
    def run_sweeps(
        self,
        *,
        thin: int,
        value_indices: Indices,
        value_draws: Floats,
        theta_draws: NDArray[np.float32] | None,
        generator: np.random.Generator,
        theta_generator: np.random.Generator,
    ) -> Failure: ...
