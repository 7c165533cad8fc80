"""Persons' ranks with credible intervals, and the probability that one person exceeds another."""

from itertools import pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from fastirt.analysis.frequency_weights import (
    compute_repeat_counts,
    get_row_counts,
    validate_has_responses,
)
from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.kernels.scoring.quadrature import PosteriorMixtures
from fastirt.model.identification.sign import find_person_row
from fastirt.options.parsing import parse_list_option
from fastirt.options.types import ListArgument
from fastirt.sampling.random_streams import StreamId, create_generator
from fastirt.scoring.bank_scorer import BankScorer, get_scorer
from fastirt.scoring.eap import find_representative_rows, score_persons
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats, Indices, compute_offsets, select_spaced_indices
from fastirt.utils.threads import ParallelMap

# The number of joint draws is interpolated from the number of respondents. With more respondents,
# a rank depends more nearly on the respondent's theta alone, whose draws are stratified.
RESPONDENT_COUNT_KNOTS = (200, 700, 10_000, 30_000, 70_000)
DRAW_COUNT_KNOTS = (2000, 700, 700, 240, 100)
DRAWS_PER_TAIL_DRAW = 40  # each tail of a 95% interval holds 1 draw in 40

# Among many respondents, draws of the items mainly move the scale and leave the order unchanged,
# so fewer are used than scoring requires.
MIN_ITEM_DRAWS = 8
SUFFICIENT_ITEM_DRAWS = 100
ITEM_DRAW_BUDGET = 200_000  # item draws times respondents

MAX_REPEATED_THETAS = 50_000  # that frequency weights may add
MAX_PAIRWISE_PERSONS = 1000  # whose pairs are all listed when --persons is not given
MAX_CHUNK_VALUES = 250_000  # in one task
TIE_DECIMAL_PLACES = 7  # estimates for equal Rasch sum scores differ only beyond these


def build_rank_table(
    posterior: Posterior, parallel_map: ParallelMap, scale: ReportingScale = THETA_SCALE
) -> Table:
    """Return the persons of `posterior` by descending EAP estimate, on the reporting scale `scale`.

    `rank` is the rank of the estimate, and `lower` and `upper` bound its 95% credible interval.
    `above_next` is the probability that the person's theta exceeds that of the next row.
    """
    joint_draws = JointThetaDraws(posterior, parallel_map, scale)
    scores = joint_draws.scores
    rows = np.flatnonzero(posterior.responses.response_counts)
    estimates = np.round(scores["theta"][rows], TIE_DECIMAL_PLACES)
    descending_order = np.argsort(-estimates, kind="stable")
    rows = rows[descending_order]
    estimates = estimates[descending_order]
    rank_draws = joint_draws.compute_ranks(parallel_map)
    tail_count = joint_draws.draw_count // DRAWS_PER_TAIL_DRAW

    def summarize_chunk(chunk: slice) -> Floats:
        # The row after the chunk is included for the last row's `above_next`.
        respondents = joint_draws.first_respondents[rows[chunk.start : chunk.stop + 1]]
        theta = joint_draws.theta[respondents]
        above_next = np.append(np.mean(theta[:-1] > theta[1:], axis=1), np.nan)
        sorted_ranks = np.sort(np.ascontiguousarray(rank_draws.take(respondents, axis=1).T))
        interval = sorted_ranks[:, [tail_count, -1 - tail_count]]
        return np.column_stack([interval, above_next])[: chunk.stop - chunk.start]

    chunks = _split_into_chunks(len(rows), joint_draws.draw_count)
    lower, upper, above_next = np.vstack(list(parallel_map(summarize_chunk, chunks))).T
    preceding_counts = compute_offsets(get_row_counts(posterior.responses)[rows])
    columns = {
        **{name: scores[name][rows] for name in ("person", "n", "theta", "sd")},
        "rank": 1 + preceding_counts[np.searchsorted(-estimates, -estimates)],
        "lower": lower.astype(np.intp),
        "upper": upper.astype(np.intp),
        "above_next": above_next,
    }
    return Table(columns, scores.decimal_places)


def build_pairwise_table(
    posterior: Posterior, parallel_map: ParallelMap, persons: ListArgument = None
) -> Table:
    """Return the probability that the theta of `person` exceeds that of `other`.

    Each of the IDs in `persons`, or by default every person, is compared with all other persons.
    """
    responses = posterior.responses
    rows = np.flatnonzero(responses.response_counts)
    requested_rows = [
        find_person_row(responses, person_id, "--persons")
        for person_id in parse_list_option(persons)
    ]
    if not requested_rows and len(rows) > MAX_PAIRWISE_PERSONS:
        raise InputError(
            f"{len(rows):,} persons have too many pairs to list. Select persons with --persons."
        )
    all_indices = np.arange(len(rows))
    focal_indices = np.searchsorted(rows, requested_rows) if requested_rows else all_indices
    joint_draws = JointThetaDraws(posterior, parallel_map)
    theta = joint_draws.theta[joint_draws.first_respondents[rows]]
    probabilities = np.array(
        list(parallel_map(lambda index: np.mean(theta[index] > theta, axis=1), focal_indices))
    )
    pair_focal, pair_other = np.nonzero(focal_indices[:, None] != all_indices)
    columns = {
        "person": responses.person_ids[rows[focal_indices[pair_focal]]],
        "other": responses.person_ids[rows[pair_other]],
        "probability": probabilities[pair_focal, pair_other],
    }
    return Table(columns, decimal_places=4)


class JointThetaDraws:
    """All persons' scores, and joint draws of theta from the densities that give those scores.

    A row with a frequency weight is expanded into several respondents. A respondent's draws are a
    Latin hypercube sample: the posterior quantiles at one random level in each of `draw_count`
    equal strata, in random order (McKay, Beckman & Conover 1979).

    Attributes
    ----------
    scores : Table
        The EAP estimates of the rows, on the reporting scale `scale`.
    theta : ndarray of shape (respondent, draw)
        The draws.
    first_respondents : ndarray of shape (row,)
        The index of each row's first respondent.
    """

    def __init__(
        self, posterior: Posterior, parallel_map: ParallelMap, scale: ReportingScale = THETA_SCALE
    ) -> None:
        validate_has_responses(posterior.compiled_model)
        bank = posterior.bank
        responses = posterior.responses
        row_counts = get_row_counts(responses)
        row_costs = np.minimum(responses.response_counts, 1)
        repeat_counts = compute_repeat_counts(row_counts, row_costs, MAX_REPEATED_THETAS)
        repeat_counts[responses.response_counts == 0] = 0

        # Respondents are ordered by the row that is scored for them, so each density has a range.
        representatives = find_representative_rows(responses, bank)
        row_order = np.argsort(representatives, kind="stable")
        self.first_respondents = compute_offsets(repeat_counts[row_order])[np.argsort(row_order)]
        persons_per_respondent = row_counts / np.maximum(repeat_counts, 1)
        self._weights = np.repeat(persons_per_respondent[row_order], repeat_counts[row_order])
        density_sizes = np.bincount(representatives, repeat_counts, len(representatives))
        density_offsets = compute_offsets(density_sizes.astype(np.intp))

        respondent_count = len(self._weights)
        self.draw_count = _choose_draw_count(respondent_count)
        seed = posterior.run_file.settings.seed
        levels = _draw_stratified_levels(respondent_count, self.draw_count, seed, parallel_map)
        self.theta = np.empty_like(levels)
        scorer = get_scorer(bank)
        columns_by_item_draw = _assign_item_draws(scorer, respondent_count, self.draw_count)

        def store_quantiles(
            rows: Indices, item_draw_index: int, mixtures: PosteriorMixtures, log_density: Floats
        ) -> None:
            if columns := columns_by_item_draw.get(item_draw_index):
                mixtures.compute_quantiles(
                    log_density,
                    scorer.grid.theta,
                    density_offsets[rows],
                    density_offsets[rows + 1],
                    levels[:, columns],
                    self.theta[:, columns],
                )

        self.scores = score_persons(
            responses,
            bank,
            scale=scale,
            parallel_map=parallel_map,
            density_callback=store_quantiles,
        )

    def compute_ranks(self, parallel_map: ParallelMap) -> NDArray[np.float32]:
        """Return each respondent's rank among all persons, with shape (draw, respondent)."""
        ranks = np.empty(self.theta.shape[::-1], np.float32)

        def rank_chunk(chunk: slice) -> None:
            negated_draws = -self.theta[:, chunk].T.copy()
            for draw_ranks, negated_theta in zip(ranks[chunk], negated_draws, strict=True):
                descending_order = np.argsort(negated_theta)
                weights = self._weights[descending_order]
                draw_ranks[descending_order] = 1 + np.cumsum(weights) - weights

        list(parallel_map(rank_chunk, _split_into_chunks(self.draw_count, len(self._weights) // 8)))
        return ranks


def _choose_draw_count(respondent_count: int) -> int:
    """Return an odd multiple of 20, so that the 2.5% quantile is the middle of a stratum."""
    target_count = int(
        np.interp(np.log(respondent_count), np.log(RESPONDENT_COUNT_KNOTS), DRAW_COUNT_KNOTS)
    )
    return target_count // DRAWS_PER_TAIL_DRAW * DRAWS_PER_TAIL_DRAW + DRAWS_PER_TAIL_DRAW // 2


def _assign_item_draws(
    scorer: BankScorer, respondent_count: int, draw_count: int
) -> dict[int, slice]:
    """Map some of `scorer`'s item draws to the joint draws that are conditional on each."""
    available_count = len(scorer.parameters)
    budgeted_count = max(SUFFICIENT_ITEM_DRAWS, ITEM_DRAW_BUDGET // respondent_count)
    target_count = max(min(scorer.required_draw_count, budgeted_count), MIN_ITEM_DRAWS)
    item_draw_count = min(target_count, available_count, draw_count)
    item_draw_indices = select_spaced_indices(item_draw_count, available_count).tolist()
    edges = np.arange(item_draw_count + 1) * draw_count // item_draw_count
    column_slices = starmap(slice, pairwise(edges))
    return dict(zip(item_draw_indices, column_slices, strict=True))


def _draw_stratified_levels(
    respondent_count: int, draw_count: int, seed: int, parallel_map: ParallelMap
) -> NDArray[np.float32]:
    """Return one uniform level in each of `draw_count` strata, shuffled for each respondent."""
    levels = np.empty((respondent_count, draw_count), np.float32)

    def fill_chunk(chunk: slice) -> None:
        generator = create_generator(seed, StreamId.RANKS, chunk.start)
        sorted_levels = (np.arange(draw_count) + generator.random(levels[chunk].shape)) / draw_count
        levels[chunk] = generator.permuted(sorted_levels.clip(1e-6, 1 - 1e-6), axis=1)

    list(parallel_map(fill_chunk, _split_into_chunks(respondent_count, draw_count)))
    return levels


def _split_into_chunks(row_count: int, values_per_row: int) -> list[slice]:
    chunk_size = max(1, MAX_CHUNK_VALUES // max(values_per_row, 1))
    return [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]
