from typing import final

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats, Indices

@final
class PosteriorMixtures:
    window_starts: Indices
    window_widths: Indices
    is_clipped: NDArray[np.uint8]
    def __init__(
        self, pilot_log_density: Floats, max_log_drop: float, margin: int, steps_per_sd: float
    ) -> None: ...
    def add_densities(self, log_density: Floats, log_integrals: Floats) -> None: ...
    def compute_quantiles(
        self,
        log_density: Floats,
        theta: Floats,
        row_starts: Indices,
        row_ends: Indices,
        levels: NDArray[np.float32],
        out: NDArray[np.float32],
    ) -> None: ...
    def compute_summaries(
        self, theta: Floats, tail_probability: float, cut_positions: Floats
    ) -> Floats: ...

def summarize_density(
    log_density: Floats,
    theta: Floats,
    max_log_drop: float,
    tail_probability: float,
    cut_positions: Floats,
) -> list[float]: ...
