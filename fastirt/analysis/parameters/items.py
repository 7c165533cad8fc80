"""The table of item parameters."""

from dataclasses import replace

import numpy as np

from fastirt.analysis.posterior import EstimatedItemPosterior, Posterior
from fastirt.items.bank import BankParameters
from fastirt.items.bank_table import build_bank_table
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats

MAX_CHUNK_VALUES = 4_000_000


def build_item_table(posterior: Posterior) -> Table:
    """Return the item parameters of `posterior`, with standard deviations and credible intervals.

    If the run stores item draws, the uncertainty is computed from all of them, a chunk of items at
    a time. A signed model adds `p_negative`, the posterior probability of a negative slope.
    """
    if not (isinstance(posterior, EstimatedItemPosterior) and posterior.stores_item_draws):
        return build_bank_table(posterior.bank)
    bank = replace(posterior.point_bank, reference_population=posterior.distinct_reference)
    table = build_bank_table(bank)
    point_column_names = set(table)
    values_per_item = posterior.total_draw_count * int(bank.category_counts.max())
    chunk_size = max(1, MAX_CHUNK_VALUES // values_per_item)
    for first_item in range(0, bank.item_count, chunk_size):
        item_slice = slice(first_item, min(first_item + chunk_size, bank.item_count))
        draws = _read_item_draws(posterior, item_slice)
        chunk_bank = replace(bank.select_items(bank.items[item_slice]), draws=draws)
        chunk_columns = build_bank_table(chunk_bank).columns
        if posterior.model_spec.signed:
            chunk_columns["p_negative"] = np.mean(draws.slope < 0, axis=0)
        for name, values in chunk_columns.items():
            if name not in point_column_names:
                column = table.columns.setdefault(name, np.full(bank.item_count, np.nan))
                column[item_slice] = values
    return table


def _read_item_draws(posterior: Posterior, item_slice: slice) -> BankParameters:
    """Read all draws of the items in `item_slice`, with the population at its point estimate."""

    def read_variable(name: str, parameter_slice: slice) -> Floats:
        chains = posterior.run_file.posterior.read_parameters(name, parameter_slice)
        return np.concatenate(list(chains), dtype=float)

    bank = posterior.point_bank
    offsets = bank.parameter_index.threshold_offsets
    threshold_slice = slice(offsets[item_slice.start], offsets[item_slice.stop])
    return BankParameters(
        slope=read_variable("slope", item_slice),
        intercept=read_variable("intercept", threshold_slice),
        guessing=read_variable("guessing", item_slice),
        mean=np.repeat(bank.point.mean, posterior.total_draw_count),
        sd=np.repeat(bank.point.sd, posterior.total_draw_count),
    )
