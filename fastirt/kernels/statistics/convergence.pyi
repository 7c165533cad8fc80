from typing import final

from fastirt.utils.arrays import Array, Floats

def compute_normal_scores(rank_count: int) -> Floats: ...

@final
class DiagnosticsWorkspace:
    def __init__(
        self, chain_count: int, draw_count: int, max_parameter_count: int, normal_scores: Floats
    ) -> None: ...
    def compute_diagnostics(self, draws: Array) -> Floats: ...
