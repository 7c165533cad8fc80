from typing import Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.gibbs.latent_normal import NormalLatentState
from fastirt.kernels.model.families import ItemSet
from fastirt.kernels.model.parameters import ParameterMap
from fastirt.utils.arrays import Floats, Indices

@type_check_only
class ParameterBlockArrays(Protocol):
    @property
    def respondent_offsets(self) -> Indices: ...
    @property
    def respondent_indices(self) -> NDArray[np.int32]: ...
    @property
    def correct_bitset(self) -> NDArray[np.uint32] | None: ...
    @property
    def parameter_offsets(self) -> Indices: ...
    @property
    def item_offsets(self) -> Indices: ...
    @property
    def item_indices(self) -> Indices: ...
    @property
    def prior_offsets(self) -> Indices: ...
    @property
    def prior_indices(self) -> Indices: ...
    @property
    def uses_slice(self) -> NDArray[np.uint8]: ...
    @property
    def moves_population(self) -> NDArray[np.uint8]: ...
    @property
    def max_response_count(self) -> int: ...

@final
class BlockConditionals:
    is_adapting: bool
    def __init__(
        self,
        *,
        items: ItemSet,
        parameters: ParameterMap,
        latent_state: NormalLatentState,
        blocks: ParameterBlockArrays,
        axes: Floats,
        mode_estimates: Floats,
        always_use_ars: bool = False,
    ) -> None: ...
