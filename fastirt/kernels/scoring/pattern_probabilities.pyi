import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Floats, Indices

def integrate_patterns(
    items: ItemSet,
    values: Floats,
    mean: Floats,
    sd: Floats,
    node_counts: Indices,
    item_category_index: NDArray[np.int32],
) -> Floats: ...
