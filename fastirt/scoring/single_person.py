"""A fast path for scoring one person at a time. Its results equal those of `score_persons`."""

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fastirt.data.labels import parse_integer
from fastirt.items.bank import Bank
from fastirt.kernels.scoring.grid_likelihood import ResponseLikelihood
from fastirt.kernels.scoring.quadrature import summarize_density
from fastirt.readers.recoding.bank_categories import resolve_bank_categories
from fastirt.scoring.bank_scorer import BankScorer, get_scorer
from fastirt.scoring.eap import SCORE_DECIMAL_PLACES, build_score_columns
from fastirt.scoring.reporting_scale import ReportingScale
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats

MAX_TABLE_SIZE = 2_000_000  # categories times nodes
# The table's first row is the log prior, so its terms are summed in the order of `score_persons`.
PRIOR_ROW = 0
FIRST_CATEGORY_ROW = 1
_NO_CUTS = np.empty(0)


class SinglePersonScorer:
    """A table of the log probability of every category of `bank`, on the grid of `scorer`.

    The bank must have no draws. No reference to it is kept, so it can be a weak cache key.
    """

    def __init__(self, bank: Bank, scorer: BankScorer) -> None:
        self._grid = scorer.grid
        self._depth = scorer.integrator.depth
        self._log_terms = _tabulate_log_terms(bank, scorer)
        self._response_rows = _index_response_rows(bank)
        self._notes = (bank.format_assumptions(),)

    def score_responses(
        self,
        responses: Iterable[tuple[Any, Any]],
        level: float,
        cuts: Sequence[float],
        scale: ReportingScale,
    ) -> Table | None:
        """Score `responses`, which are (item, response) pairs, as `score_persons` does.

        Return None if there is no response, or if an item or a response is not an exact label.
        `level`, `cuts` and `scale` are as in `score_persons`.
        """
        response_rows = self._response_rows
        try:
            rows = [
                response_rows[item][response]
                for item, response in responses
                if response is not None and response == response  # only NaN differs from itself
            ]
        except KeyError, TypeError, ValueError:
            return None
        response_count = len(rows)
        if not response_count:
            return None
        rows.append(PRIOR_ROW)
        rows.sort()
        grid = self._grid
        cut_positions = _NO_CUTS
        if cuts:
            theta_cuts = map(scale.convert_to_theta, cuts)
            cut_positions = np.array([grid.compute_position(cut) for cut in theta_cuts])
        log_density = np.add.reduce(self._log_terms.take(rows, axis=0))
        tail_probability = (1 - level) / 2
        summary = summarize_density(
            log_density, grid.theta, self._depth, tail_probability, cut_positions
        )
        columns = build_score_columns(np.array([summary]), cuts, scale)
        table = Table({"person": [1], "n": [response_count], **columns}, SCORE_DECIMAL_PLACES)
        table.notes = self._notes
        return table


# None marks a bank whose table would exceed MAX_TABLE_SIZE.
_scorer_cache: WeakKeyDictionary[Bank, SinglePersonScorer | None] = WeakKeyDictionary()


def score_single_person(
    data: Any, bank: Bank, level: float, cuts: Sequence[float], scale: ReportingScale
) -> Table | None:
    """Score `data` on `bank` by the fast path, or return None if the general path is required.

    The fast path takes a dict from item to response, or a list or numeric vector with a response
    for each item, and a bank without draws or coding rules. `level`, `cuts` and `scale` are as in
    `score_persons`.
    """
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind in "iuf":
        data = data.tolist()
    if type(data) is list and len(data) == len(bank.items):
        data = dict(zip(bank.items, data, strict=True))
    if type(data) is not dict or bank.draws is not None or bank.coding_rules is not None:
        return None
    if bank not in _scorer_cache:
        _scorer_cache[bank] = _create_scorer(bank)
    scorer = _scorer_cache[bank]
    return None if scorer is None else scorer.score_responses(data.items(), level, cuts, scale)


def _create_scorer(bank: Bank) -> SinglePersonScorer | None:
    scorer = get_scorer(bank)
    table_size = bank.parameter_index.total_category_count * scorer.grid.node_count
    return SinglePersonScorer(bank, scorer) if table_size <= MAX_TABLE_SIZE else None


def _tabulate_log_terms(bank: Bank, scorer: BankScorer) -> Floats:
    """Return the log prior and each category's log probability, with shape (row, node)."""
    category_count = bank.parameter_index.total_category_count
    node_count = scorer.grid.node_count
    log_terms = np.empty((FIRST_CATEGORY_ROW + category_count, node_count))
    log_terms[PRIOR_ROW] = scorer.point_log_prior
    # Each category is evaluated as a person with that single response, under a flat prior.
    likelihood = ResponseLikelihood(
        bank.kernel_items,
        scorer.grid.theta,
        row_offsets=np.arange(category_count + 1),
        item_category_index=np.arange(category_count, dtype=np.int32),
    )
    likelihood.evaluate_log_density(
        bank.point.packed[0],
        log_prior=np.zeros(node_count),
        window_starts=np.zeros(category_count, np.intp),
        window_widths=np.full(category_count, node_count, np.intp),
        out=log_terms[FIRST_CATEGORY_ROW:],
    )
    return log_terms


def _index_response_rows(bank: Bank) -> dict[str, dict[str | int, int]]:
    """Return the table row of each item's categories, by label and by the label's integer."""
    category_labels = resolve_bank_categories(bank.items, bank.categories_by_item, (), set())
    first_rows = (bank.parameter_index.category_offsets[:-1] + FIRST_CATEGORY_ROW).tolist()
    response_rows: dict[str, dict[str | int, int]] = {item: {} for item in bank.items}
    for item, first_row, labels in zip(bank.items, first_rows, category_labels, strict=True):
        for row, label in enumerate(labels, start=first_row):
            response_rows[item][label] = row
            if (value := parse_integer(label)) is not None:
                response_rows[item][value] = row
    return response_rows
