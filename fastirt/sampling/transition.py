"""The interface between a sampling algorithm and the generic chain and warm-up."""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from fastirt.kernels.gibbs.interweaving import InterweavingMoves
from fastirt.kernels.gibbs.parameter_blocks import BlockConditionals
from fastirt.kernels.gibbs.scale_moves import ScaleMoves
from fastirt.kernels.marginal.whitened_moves import WhitenedMoves
from fastirt.model.compiled import CompiledModel
from fastirt.model.latent.distribution import LatentState
from fastirt.sampling.context import SamplerContext
from fastirt.sampling.sampler import SamplerMemory
from fastirt.sampling.warmup_schedule import WarmupSchedule
from fastirt.utils.arrays import Floats
from fastirt.utils.threads import ParallelMap


class TransitionKernels(NamedTuple):
    """The kernels that update one chain. An iteration runs those that are present, in this order.

    Attributes
    ----------
    whitened_moves : WhitenedMoves or None
        A joint move of all free parameters with theta integrated out.
    block_conditionals : BlockConditionals or None
        Conditional updates of the free parameters, after a draw of theta.
    interweaving_moves : InterweavingMoves or None
        Joint moves of hyperparameters and the item parameters that they govern.
    scale_moves : ScaleMoves or None
        Joint moves of the origin and the unit of theta against the parameters.
    """

    whitened_moves: WhitenedMoves | None = None
    block_conditionals: BlockConditionals | None = None
    interweaving_moves: InterweavingMoves | None = None
    scale_moves: ScaleMoves | None = None


class Transition(Protocol):
    """The Markov transition of one sampler, with its adaptation, for all chains of a run.

    Warm-up calls `initialize_adaptation`, positions the chains, and calls `build_kernels` and
    `restart_adaptation`. It then runs the stages of `warmup_schedule` in intervals. An adaptation
    window is a stage with `start_window` before it, `observe_draws` after each interval, and
    `adapt_parameters` and new kernels after it. Nothing may adapt after `finish_warmup`, or the
    chains would not be Markov chains. A position is a vector of unconstrained coordinates.

    Parameters
    ----------
    context : SamplerContext
        The model and its persons.
    chain_count : int
        The number of chains.

    Attributes
    ----------
    name : str
        The value of --sampler that selects this transition.
    requires_theta : bool
        Whether every iteration draws theta.
    """

    name: ClassVar[str]
    requires_theta: ClassVar[bool]

    def __init__(self, context: SamplerContext, chain_count: int) -> None: ...

    @classmethod
    def supports_model(cls, compiled_model: CompiledModel) -> bool:
        """Return whether the transition leaves the posterior of `compiled_model` invariant."""

    @classmethod
    def is_auto_candidate(cls, compiled_model: CompiledModel) -> bool:
        """Return whether `auto` considers the transition for a supported `compiled_model`."""

    @classmethod
    def estimate_run_cost(cls, compiled_model: CompiledModel, records_theta: bool) -> float:
        """Return the nanoseconds until convergence, by which `auto` selects a sampler.

        Parameters
        ----------
        compiled_model : CompiledModel
            The model to sample.
        records_theta : bool
            Whether every recorded draw includes theta.
        """

    def estimate_iteration_cost(self) -> float:
        """Return the nanoseconds of one iteration, which affect the batch size but no draw."""

    def estimate_memory(self) -> SamplerMemory:
        """Return the memory that the transition needs for all chains."""

    def build_kernels(
        self, chain_index: int, latent_state: LatentState | None
    ) -> TransitionKernels:
        """Build one chain's kernels from the current adaptation, and return them.

        Parameters
        ----------
        chain_index : int
            The chain.
        latent_state : LatentState or None
            The chain's thetas. It is never None if `requires_theta`.
        """

    def get_kernels(self, chain_index: int) -> TransitionKernels:
        """Return the kernels that were last built for the chain `chain_index`."""

    def invalidate_position(self, chain_index: int) -> None:
        """Discard any cached copy of the position of the chain `chain_index`."""

    def get_state(self, chain_index: int) -> Floats:
        """Return the transition's state for the chain `chain_index`, as run files store it."""

    def set_state(self, chain_index: int, state: Floats) -> None:
        """Restore the chain `chain_index` from a `state` that `get_state` returned."""

    def get_adaptation(self) -> Floats:
        """Return the adapted parameters, as run files store them. Their number is constant."""

    def set_adaptation(self, adaptation: Floats) -> None:
        """Restore an `adaptation` that `get_adaptation` returned. Kernels are built afterwards."""

    @property
    def warmup_schedule(self) -> WarmupSchedule:
        """The shortest adequate schedule. It is read after `initialize_adaptation`."""

    def initialize_adaptation(
        self, position: Floats, generator: np.random.Generator, parallel_map: ParallelMap
    ) -> Floats:
        """Set the initial adaptation, and return the position that chains are dispersed about.

        Parameters
        ----------
        position : ndarray
            The position of the layout's initial values.
        generator : numpy.random.Generator
            The source of all random numbers that adaptation uses.
        parallel_map : callable
            The mapping function of the thread pool, which is valid until warm-up ends.
        """

    def scale_initial_noise(self, noise: Floats) -> Floats:
        """Convert `noise` from units of posterior sds to an offset of a position."""

    def adjust_initial_position(self, position: Floats) -> Floats:
        """Return a user's initial `position`, or a nearby one if the kernels cannot start there."""

    def restart_adaptation(self) -> None:
        """Reset the chain state that depends on the previous adaptation, after `build_kernels`."""

    def limit_warmup_interval(self, remaining_iterations: int) -> int:
        """Return how many of a stage's `remaining_iterations` may precede `finish_interval`."""

    def finish_interval(self) -> None:
        """Adapt the parameters that are updated after every interval of warm-up iterations."""

    def start_window(self, origin: Floats, draw_count: int) -> None:
        """Start an adaptation window.

        Parameters
        ----------
        origin : ndarray
            The mean of the chains' free parameters, for numerically stable moments.
        draw_count : int
            The number of draws in the window, over all chains.
        """

    def observe_draws(self, draws: Floats) -> None:
        """Accumulate `draws` of the free parameters, with shape (draw, parameter)."""

    def adapt_parameters(self) -> None:
        """Update the adaptation from the draws of the window that has just ended."""

    def start_next_stage(self) -> None:
        """Prepare for any stage of warm-up except the first."""

    def finish_warmup(self) -> dict[str, float]:
        """Freeze the adaptation, and return the statistics that the run file stores about it."""
