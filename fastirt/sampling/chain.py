"""One Markov chain: its values, its random streams, and the loop that runs its kernels."""

import numpy as np
from numpy.typing import NDArray

from fastirt.errors import SamplingError
from fastirt.kernels.sweeps import Failure, SweepRunner
from fastirt.sampling.context import SamplerContext
from fastirt.sampling.random_streams import (
    GENERATOR_STATE_WORDS,
    StreamId,
    create_generator,
    get_generator_state,
    set_generator_state,
)
from fastirt.sampling.sampler import DrawBatch
from fastirt.sampling.transition import Transition
from fastirt.utils.arrays import Floats, Indices


class Chain:
    """The chain `chain_index` of `transition`, on the model in `context`, with streams of `seed`.

    Attributes
    ----------
    values : ndarray
        The current vector of values, which the kernels update in place.
    """

    def __init__(
        self, context: SamplerContext, transition: Transition, seed: int, chain_index: int
    ) -> None:
        self._context = context
        self._transition = transition
        self._chain_index = chain_index
        self._generator = create_generator(seed, StreamId.MOVES, chain_index)
        self._theta_generator = create_generator(seed, StreamId.THETA, chain_index)
        self.values = np.zeros(len(context.compiled_model.layout.constants))
        self._draws_theta = transition.requires_theta or context.records_theta
        self._theta_mode_estimates: Floats = np.empty((0, 2))
        if self._draws_theta:
            spec = context.compiled_model.spec
            self._theta_mode_estimates = context.theta_classes.create_mode_estimates(
                spec.reference_mean, spec.reference_sd
            )
        self._runner: SweepRunner | None = None

    def set_position(self, free_parameters: Floats) -> None:
        """Set `values` from `free_parameters`."""
        self.values[:] = self._context.compiled_model.parameters.compute_values(free_parameters)
        self._transition.invalidate_position(self._chain_index)

    def build_kernels(self) -> None:
        """Build the kernels from the transition's current adaptation."""
        context = self._context
        compiled_model = context.compiled_model
        latent_state = None
        theta_conditionals = None
        if self._draws_theta:
            latent_state = compiled_model.latent.create_theta_state(
                compiled_model.parameters,
                compiled_model.populations.population_indices[context.theta_rows],
            )
            theta_conditionals = compiled_model.latent.create_theta_conditionals(
                compiled_model.item_shape, context.theta_classes, self._theta_mode_estimates
            )
        kernels = self._transition.build_kernels(self._chain_index, latent_state)
        self._runner = SweepRunner(
            self.values,
            marginal_moves=kernels.whitened_moves,
            latent_state=latent_state,
            theta_conditionals=theta_conditionals,
            block_conditionals=kernels.block_conditionals,
            interweaving_moves=kernels.interweaving_moves,
            scale_moves=kernels.scale_moves,
        )

    def draw_batch(
        self, draw_count: int, thin: int, value_indices: Indices, with_theta: bool = False
    ) -> DrawBatch:
        """Run `draw_count * thin` iterations, and record `value_indices` after every `thin`.

        The thetas are recorded too if `with_theta`.
        """
        assert self._runner is not None, "build_kernels has not been called."
        values = np.empty((draw_count, len(value_indices)))
        theta = None
        if with_theta:
            theta = np.empty((draw_count, len(self._context.theta_rows)), dtype=np.float32)
        failure = self._runner.run_sweeps(
            thin=thin,
            value_indices=value_indices,
            value_draws=values,
            theta_draws=theta,
            generator=self._generator,
            theta_generator=self._theta_generator,
        )
        if failure != Failure.NONE:
            raise SamplingError(
                f"Sampler {self._transition.name!r} failed at "
                f"{self._describe_failure(failure, self._runner.failure_index)}: the log density "
                "is not finite or could not be bounded. The parameter may be weakly identified. "
                "Set a narrower --prior or another --sampler."
            )
        return DrawBatch(values, theta)

    def get_state(self) -> NDArray[np.uint64]:
        """Return the chain's state as words. Their order is part of the run file format."""
        return np.concatenate(
            [
                get_generator_state(self._generator),
                get_generator_state(self._theta_generator),
                self.values.view(np.uint64),
                self._transition.get_state(self._chain_index).view(np.uint64),
                self._theta_mode_estimates.ravel().view(np.uint64),
            ]
        )

    def set_state(self, words: NDArray[np.uint64]) -> None:
        """Restore the chain from the `words` that `get_state` returned."""
        section_sizes = [
            GENERATOR_STATE_WORDS,
            GENERATOR_STATE_WORDS,
            len(self.values),
            len(self._transition.get_state(self._chain_index)),
        ]
        generator, theta_generator, values, transition_state, mode_estimates = np.split(
            words, np.cumsum(section_sizes)
        )
        set_generator_state(self._generator, generator)
        set_generator_state(self._theta_generator, theta_generator)
        self.values[:] = values.view(float)
        self._transition.set_state(self._chain_index, transition_state.view(float))
        self._theta_mode_estimates[:] = mode_estimates.view(float).reshape(-1, 2)

    def _describe_failure(self, failure: Failure, failure_index: int) -> str:
        compiled_model = self._context.compiled_model
        responses = compiled_model.responses
        if failure == Failure.THETA:
            return f"the theta of person {str(responses.person_ids[failure_index])!r}"
        if failure == Failure.PARAMETER:
            items = self._find_block_items(failure_index)
            if len(items) == compiled_model.dif_group_count:
                return f"item {responses.item_names[items[0]]!r}"
        return "a parameter that the items share"

    def _find_block_items(self, free_index: int) -> Indices:
        """Return the tiled items that depend on the block of the free parameter `free_index`."""
        layout = self._context.compiled_model.layout
        index = self._context.compiled_model.parameter_index
        free_indices, value_indices = layout.find_dependencies()
        block_indices = layout.gibbs.block_indices
        in_block = block_indices[free_indices] == block_indices[free_index]
        item_values = value_indices[in_block & (value_indices < index.parameter_count)]
        return np.unique(index.parameter_item_indices[item_values])
