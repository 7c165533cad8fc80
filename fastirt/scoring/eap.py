"""EAP estimates on a bank. A person's result depends only on their responses and the bank."""

import math
from collections.abc import Sequence

import numpy as np

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.kernels.responses.sparse_reductions import find_class_representatives
from fastirt.kernels.scoring.grid_likelihood import ResponseLikelihood
from fastirt.scoring.bank_scorer import get_scorer
from fastirt.scoring.integrator import DensityCallback
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.scoring.response_batches import BankResponseEncoder, split_into_batches
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.threads import ParallelMap

SCORE_DECIMAL_PLACES = 6  # in CSV output
FIRST_CUT_COLUMN = 4  # a summary has the mean, the sd and the interval before its cuts
# With more possible response patterns than this, duplicates are too rare to search for.
MAX_LOG_PATTERN_COUNT = 62 * math.log(2)


def score_persons(
    responses: Responses,
    bank: Bank,
    *,
    level: float = 0.95,
    cuts: Sequence[float] = (),
    scale: ReportingScale = THETA_SCALE,
    parallel_map: ParallelMap = map,
    density_callback: DensityCallback | None = None,
) -> Table:
    """Return each person's posterior mean, sd, credible interval and probability above each cut.

    Parameters
    ----------
    responses : Responses
        Responses to some of the bank's items, in any order, with the bank's categories.
    bank : Bank
        The items and the population.
    level : float, default 0.95
        The probability of the central credible interval.
    cuts : sequence of float, default ()
        Cut scores on `scale`.
    scale : ReportingScale, default THETA_SCALE
        The scale of the results.
    parallel_map : callable, default map
        The mapping function over batches of persons.
    density_callback : callable, optional
        Receives the densities of the rows that `find_representative_rows` selects.
    """
    scorer = get_scorer(bank)
    representative_rows = find_representative_rows(responses, bank)
    scored_rows = np.flatnonzero(representative_rows == np.arange(responses.person_count))
    theta_cuts = [scale.convert_to_theta(cut) for cut in cuts]
    encoder = BankResponseEncoder(responses, bank)

    def create_likelihood(rows: Indices) -> ResponseLikelihood:
        return ResponseLikelihood(bank.kernel_items, scorer.grid.theta, *encoder.encode_rows(rows))

    def score_batch(rows: Indices) -> tuple[Indices, Floats]:
        result = scorer.integrate_posteriors(
            create_likelihood, rows, level, theta_cuts, density_callback
        )
        return rows, result.summary

    summary = np.empty((responses.person_count, FIRST_CUT_COLUMN + len(cuts)))
    batches = split_into_batches(responses, scored_rows, scorer.grid.node_count)
    for rows, batch_summary in parallel_map(score_batch, batches):
        summary[rows] = batch_summary
    if len(scored_rows) < responses.person_count:
        summary = summary[representative_rows]
    summary[responses.response_counts == 0] = np.nan
    columns = {
        "person": responses.person_ids,
        "n": responses.response_counts,
        **build_score_columns(summary, cuts, scale),
    }
    return Table(columns, SCORE_DECIMAL_PLACES)


def build_score_columns(
    summary: Floats, cuts: Sequence[float], scale: ReportingScale
) -> dict[str, Floats]:
    """Return the `summary` of `BankScorer` at `cuts` as named columns on `scale`."""
    columns = {
        "theta": summary[:, 0],
        "sd": summary[:, 1],
        "lower": summary[:, 2],
        "upper": summary[:, 3],
    }
    if scale is not THETA_SCALE:
        for name in ("theta", "lower", "upper"):
            columns[name] = scale.convert_to_score(columns[name])
        columns["sd"] = scale.unit * columns["sd"]
    for column_index, cut in enumerate(cuts, start=FIRST_CUT_COLUMN):
        columns[f"above_{cut:.15g}"] = summary[:, column_index]
    return columns


def find_representative_rows(responses: Responses, bank: Bank) -> Indices:
    """Return the row that is scored in place of each row of `responses`.

    That is the first row with the same response pattern if `bank` has draws and patterns are
    likely to repeat. Otherwise the search would cost more than it saves, and it is the row itself.
    """
    if bank.draws is None or np.log(responses.category_counts + 1).sum() > MAX_LOG_PATTERN_COUNT:
        return np.arange(responses.person_count)
    return find_class_representatives(
        responses.row_offsets,
        responses.item_index,
        category_index=responses.category_index,
        category_offsets=responses.category_offsets,
    )
