"""Plausible values: draws of every person's theta from the joint posterior.

A stored run's seed determines its plausible values, so the alignments of the draws that they are
conditional on must not change.
"""

import math
from collections.abc import Iterable

import numpy as np

from fastirt.analysis.frequency_weights import get_row_counts
from fastirt.analysis.parameter_draws import BankDraws
from fastirt.analysis.persons.theta_draws import draw_thetas
from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.options.shared import DEFAULT_PLAUSIBLE_VALUE_COUNT
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler
from fastirt.sampling.random_streams import StreamId, create_generator
from fastirt.scoring.eap import SCORE_DECIMAL_PLACES
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats, Indices, concatenate_ranges, select_spaced_indices
from fastirt.utils.threads import ParallelMap

WEIGHT_COLUMN = "weight"
MAX_TOTAL_VALUES = 250_000_000  # persons times plausible values


def build_plausible_value_table(
    posterior: Posterior,
    parallel_map: ParallelMap,
    values: int = DEFAULT_PLAUSIBLE_VALUE_COUNT,
    scale: ReportingScale = THETA_SCALE,
) -> Table:
    """Return `values` plausible values for each person, on the reporting scale `scale`.

    The columns are `person`, `pv1`, `pv2`, ... With frequency weights, the column `copy` numbers
    the persons that a row of the data represents. Any sampling weights are in the last column.
    """
    rows, theta = draw_plausible_values(posterior, values, parallel_map)
    columns: dict[str, Array] = {"person": posterior.responses.person_ids[rows]}
    frequency_weights = posterior.responses.frequency_weights
    if frequency_weights is not None:
        columns["copy"] = concatenate_ranges(np.ones_like(frequency_weights), frequency_weights)
    for value_number, theta_draw in enumerate(theta, 1):
        columns[f"pv{value_number}"] = scale.convert_to_score(theta_draw)
    if posterior.responses.sampling_weights is not None:
        columns[WEIGHT_COLUMN] = posterior.responses.sampling_weights[rows]
    return Table(columns, SCORE_DECIMAL_PLACES)


def draw_plausible_values(
    posterior: Posterior, value_count: int, parallel_map: ParallelMap
) -> tuple[Indices, Floats]:
    """Return each person's row of the responses, and thetas of shape (`value_count`, person)."""
    if value_count < 1:
        raise InputError(f"--values is {value_count}; it must be at least 1.")
    person_count = posterior.run_file.person_count
    if value_count * person_count > MAX_TOTAL_VALUES:
        raise InputError(
            f"{value_count:,} plausible values for each of {person_count:,} persons exceed the "
            f"limit of {MAX_TOTAL_VALUES:,} in total. Lower --values."
        )
    row_counts = get_row_counts(posterior.responses)
    rows = np.repeat(np.arange(len(row_counts)), row_counts)
    theta_sampler = ThetaSampler(posterior.compiled_model, rows=rows)
    draw_values = _draw_from_chains if posterior.estimates_items else _draw_from_bank
    theta_draws = draw_values(posterior, theta_sampler, value_count, parallel_map)
    return rows, np.fromiter(theta_draws, np.dtype((float, (len(rows),))), value_count)


def _draw_from_chains(
    posterior: Posterior, theta_sampler: ThetaSampler, value_count: int, parallel_map: ParallelMap
) -> Iterable[Floats]:
    """Condition each value on its own draw, with the draws as far apart as the chains allow."""
    run_file = posterior.run_file
    values_per_chain = math.ceil(value_count / run_file.settings.chains)
    if values_per_chain > run_file.draw_count:
        raise InputError(
            f"Each of {value_count:,} plausible values needs a separate posterior draw, but the "
            f"run has {posterior.total_draw_count:,}. Lower --values, or extend the run with "
            "`fastirt resume`."
        )
    draw_indices = select_spaced_indices(values_per_chain, run_file.draw_count, "end")
    return draw_thetas(
        posterior, theta_sampler, draw_indices, StreamId.PLAUSIBLE_VALUES, parallel_map, value_count
    )


def _draw_from_bank(
    posterior: Posterior, theta_sampler: ThetaSampler, value_count: int, parallel_map: ParallelMap
) -> Iterable[Floats]:
    """Condition the values on the bank's draws, which are reused if there are too few."""
    parameter_draws = BankDraws(posterior.bank.draws_or_point)
    draw_indices = select_spaced_indices(value_count, len(parameter_draws), "start")
    seed = posterior.run_file.settings.seed

    def draw_value(value_index: int) -> Floats:
        generator = create_generator(seed, StreamId.PLAUSIBLE_VALUES, value_index)
        parameter_draw = parameter_draws[draw_indices[value_index]]
        theta: Floats = theta_sampler.draw_theta(parameter_draw, generator)[0]
        return theta

    return parallel_map(draw_value, range(value_count))
