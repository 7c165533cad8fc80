"""The hybrid sampler: a gradient-free marginal move, followed by the Gibbs conditionals."""

from typing import ClassVar

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.model.latent.distribution import LatentState
from fastirt.sampling.context import SamplerContext
from fastirt.sampling.gibbs.transition import GibbsTransition
from fastirt.sampling.marginal.transition import MarginalTransition
from fastirt.sampling.sampler import SamplerMemory
from fastirt.sampling.transition import TransitionKernels
from fastirt.sampling.warmup_schedule import WarmupSchedule
from fastirt.utils.arrays import Floats
from fastirt.utils.threads import ParallelMap


class HybridTransition:
    """The `Transition` that composes the other two for `chain_count` chains on `context`.

    It uses only slice sampling and adaptive rejection sampling, which are the methods of BUGS.
    Stored state and adaptation hold the marginal part, then the Gibbs part.
    """

    name: ClassVar[str] = "hybrid"
    requires_theta: ClassVar[bool] = True

    def __init__(self, context: SamplerContext, chain_count: int) -> None:
        self._marginal = MarginalTransition(context, chain_count, uses_gradients=False)
        self._gibbs = GibbsTransition(context, chain_count, follows_marginal_move=True)
        self._components = (self._marginal, self._gibbs)

    @classmethod
    def supports_model(cls, compiled_model: CompiledModel) -> bool:
        """Return whether both components support `compiled_model`."""
        components = (MarginalTransition, GibbsTransition)
        return all(component.supports_model(compiled_model) for component in components)

    @classmethod
    def is_auto_candidate(cls, compiled_model: CompiledModel) -> bool:
        """Return False for every `compiled_model`, because either component alone costs less."""
        return False

    @classmethod
    def estimate_run_cost(cls, compiled_model: CompiledModel, records_theta: bool) -> float:
        """Return the sum of the components' costs on `compiled_model`."""
        marginal_cost = MarginalTransition.estimate_run_cost(compiled_model, records_theta=False)
        return marginal_cost + GibbsTransition.estimate_run_cost(compiled_model, records_theta)

    def estimate_iteration_cost(self) -> float:
        """Return the nanoseconds of a marginal move and a Gibbs iteration."""
        return self._marginal.estimate_move_cost() + self._gibbs.estimate_iteration_cost()

    def estimate_memory(self) -> SamplerMemory:
        """Return the sum of the components' memory."""
        return self._marginal.estimate_memory().add_estimate(self._gibbs.estimate_memory())

    def build_kernels(
        self, chain_index: int, latent_state: LatentState | None
    ) -> TransitionKernels:
        """Build both components' kernels for the chain `chain_index` and its `latent_state`."""
        for component in self._components:
            component.build_kernels(chain_index, latent_state)
        return self.get_kernels(chain_index)

    def get_kernels(self, chain_index: int) -> TransitionKernels:
        """Return both components' kernels for the chain `chain_index`."""
        whitened_moves = self._marginal.get_kernels(chain_index).whitened_moves
        return self._gibbs.get_kernels(chain_index)._replace(whitened_moves=whitened_moves)

    def invalidate_position(self, chain_index: int) -> None:
        """Discard the components' cached positions of the chain `chain_index`."""
        for component in self._components:
            component.invalidate_position(chain_index)

    def get_state(self, chain_index: int) -> Floats:
        """Return both components' state for the chain `chain_index`."""
        return np.concatenate([component.get_state(chain_index) for component in self._components])

    def set_state(self, chain_index: int, state: Floats) -> None:
        """Divide `state` between the components of the chain `chain_index`."""
        marginal_size = len(self._marginal.get_state(chain_index))
        self._marginal.set_state(chain_index, state[:marginal_size])
        self._gibbs.set_state(chain_index, state[marginal_size:])

    def get_adaptation(self) -> Floats:
        """Return both components' adapted parameters."""
        return np.concatenate([component.get_adaptation() for component in self._components])

    def set_adaptation(self, adaptation: Floats) -> None:
        """Divide `adaptation` between the components."""
        gibbs_size = len(self._gibbs.get_adaptation())
        self._marginal.set_adaptation(adaptation[:-gibbs_size])
        self._gibbs.set_adaptation(adaptation[-gibbs_size:])

    @property
    def warmup_schedule(self) -> WarmupSchedule:
        """The schedule of the Gibbs component, which is the longest."""
        return self._gibbs.warmup_schedule

    def initialize_adaptation(
        self, position: Floats, generator: np.random.Generator, parallel_map: ParallelMap
    ) -> Floats:
        """Initialize both components from `position`, and return the marginal one's center."""
        self._gibbs.initialize_adaptation(position, generator, parallel_map)
        return self._marginal.initialize_adaptation(position, generator, parallel_map)

    def scale_initial_noise(self, noise: Floats) -> Floats:
        """Scale `noise` by the marginal component's whitening."""
        return self._marginal.scale_initial_noise(noise)

    def adjust_initial_position(self, position: Floats) -> Floats:
        """Adjust `position` for the marginal component, which moves first."""
        return self._marginal.adjust_initial_position(position)

    def restart_adaptation(self) -> None:
        """Reset both components' chain state."""
        for component in self._components:
            component.restart_adaptation()

    def limit_warmup_interval(self, remaining_iterations: int) -> int:
        """Return the smaller of the components' limits on `remaining_iterations`."""
        return min(
            component.limit_warmup_interval(remaining_iterations) for component in self._components
        )

    def finish_interval(self) -> None:
        """Finish an interval in both components."""
        for component in self._components:
            component.finish_interval()

    def start_window(self, origin: Floats, draw_count: int) -> None:
        """Start a window of `draw_count` draws about `origin` in both components."""
        for component in self._components:
            component.start_window(origin, draw_count)

    def observe_draws(self, draws: Floats) -> None:
        """Pass `draws` to both components."""
        for component in self._components:
            component.observe_draws(draws)

    def adapt_parameters(self) -> None:
        """Update both components' adaptation."""
        for component in self._components:
            component.adapt_parameters()

    def start_next_stage(self) -> None:
        """Start a stage in both components."""
        for component in self._components:
            component.start_next_stage()

    def finish_warmup(self) -> dict[str, float]:
        """Freeze both components, and return the marginal one's statistics."""
        self._gibbs.finish_warmup()
        return self._marginal.finish_warmup()
