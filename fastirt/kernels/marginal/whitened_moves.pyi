from typing import final

from fastirt.kernels.marginal.likelihood import MarginalLikelihood
from fastirt.utils.arrays import Floats, Indices

@final
class WhitenedMoves:
    gradient_move_probability: float
    mean_leapfrog_steps: float
    acceptance_sum: float
    proposal_count: int
    def __init__(
        self,
        *,
        likelihood: MarginalLikelihood,
        center: Floats,
        cholesky_factor: Floats,
        whitened_position: Floats,
        gradient_move_probability: float,
        mean_leapfrog_steps: float,
        decoupled_indices: Indices,
    ) -> None: ...
