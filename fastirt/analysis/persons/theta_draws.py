"""New draws of theta, conditional on stored draws of the item and population parameters."""

from collections.abc import Iterator

from numpy.random import Generator

from fastirt.analysis.posterior import Posterior
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler, WarmStartedThetaSampler
from fastirt.sampling.random_streams import StreamId, create_generator
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.threads import ParallelMap

MAX_BATCH_VALUES = 4_000_000  # thetas in memory at once
MIN_BATCH_SIZE = 4


def draw_thetas(
    posterior: Posterior,
    theta_sampler: ThetaSampler,
    draw_indices: Indices,
    stream_id: StreamId,
    parallel_map: ParallelMap,
    max_count: int | None = None,
) -> Iterator[Floats]:
    """Yield a theta for each row of `theta_sampler` at each of `draw_indices`, chain by chain.

    Each draw is exact given its parameters, so together they are draws of the joint posterior.

    Parameters
    ----------
    posterior : Posterior
        The posterior of a run that estimated its items.
    theta_sampler : ThetaSampler
        The sampler for the rows whose thetas are drawn.
    draw_indices : ndarray of int
        The draws to condition on, which are the same in every chain.
    stream_id : StreamId
        The random stream, which is further split by chain and draw index.
    parallel_map : callable
        The mapping function of a thread pool.
    max_count : int, optional
        The number of draws after which to stop.
    """
    settings = posterior.run_file.settings
    parameter_draws = posterior.read_parameter_draws(draw_indices)
    pooled_indices = range(len(parameter_draws))[:max_count]
    if not pooled_indices:
        return

    def create_draw_generator(pooled_index: int) -> Generator:
        chain_index, position = divmod(pooled_index, len(draw_indices))
        return create_generator(settings.seed, stream_id, chain_index, draw_indices[position])

    warm_sampler = WarmStartedThetaSampler(
        theta_sampler, parameter_draws[0], create_draw_generator(0)
    )

    def draw_theta(pooled_index: int) -> Floats:
        generator = create_draw_generator(pooled_index)
        return warm_sampler.draw_theta(parameter_draws[pooled_index], generator)

    yield warm_sampler.first_theta
    batch_size = max(MIN_BATCH_SIZE, MAX_BATCH_VALUES // len(theta_sampler.rows))
    for batch_start in pooled_indices[1::batch_size]:
        yield from parallel_map(draw_theta, pooled_indices[batch_start : batch_start + batch_size])
