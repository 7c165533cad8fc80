from typing import final

from fastirt.kernels.gibbs.parameter_blocks import BlockConditionals
from fastirt.utils.arrays import Floats, Indices

@final
class InterweavingMoves:
    def __init__(
        self, *, conditionals: BlockConditionals, moves: Indices, log_step_sds: Floats
    ) -> None: ...
