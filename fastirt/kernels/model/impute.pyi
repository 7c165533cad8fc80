import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Floats, Indices

def draw_categories(
    items: ItemSet,
    values: Floats,
    item_indices: Indices,
    theta_columns: Indices,
    theta: Floats,
    uniforms: Floats,
) -> NDArray[np.uint8]: ...
