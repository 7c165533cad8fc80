from typing import final

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Floats, Indices

@final
class ResponseLikelihood:
    def __init__(
        self,
        items: ItemSet,
        theta: Floats,
        row_offsets: Indices,
        item_category_index: NDArray[np.int32],
    ) -> None: ...
    def evaluate_log_density(
        self,
        values: Floats,
        log_prior: Floats,
        window_starts: Indices,
        window_widths: Indices,
        out: Floats,
    ) -> None: ...

def add_normal_log_priors(
    theta: Floats,
    mean: Floats,
    sd: Floats,
    window_starts: Indices,
    window_widths: Indices,
    out: Floats,
) -> None: ...
