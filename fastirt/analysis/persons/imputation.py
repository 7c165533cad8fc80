"""The posterior predictive distribution of missing responses, from a run on fixed items."""

import numpy as np

from fastirt.analysis.posterior import Posterior
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.table.table import Table
from fastirt.utils.arrays import Indices


def find_missing_cells(responses: Responses) -> tuple[Indices, Indices]:
    """Return the person index and item index of each missing response, in row-major order."""
    is_missing = np.ones((responses.person_count, responses.item_count), dtype=bool)
    response_rows = np.repeat(np.arange(responses.person_count), responses.response_counts)
    is_missing[response_rows, responses.item_index] = False
    person_index, item_index = np.nonzero(is_missing)
    return person_index.copy(), item_index.copy()  # the kernels need contiguous arrays


def build_imputation_table(posterior: Posterior) -> Table:
    """Return the proportion of draws in each category, for each missing response in `posterior`.

    The columns `p1`, `p2`, ... number the categories from 1, as the run file does.
    """
    if posterior.estimates_items:
        raise InputError(
            "This run has no imputed responses. They are drawn only with fixed items, as in "
            "`fastirt score DATA --bank RUN --out scores.h5`."
        )
    responses = posterior.responses
    person_index, item_index = find_missing_cells(responses)
    columns = {
        "person": responses.person_ids[person_index],
        "item": np.array(responses.item_names)[item_index],
    }
    if len(item_index):
        category_counts = responses.category_counts[item_index]
        frequencies = np.zeros((category_counts.max(), len(item_index)))
        for chunk in posterior.run_file.posterior_predictive.iterate_chunks("grade"):
            for category, category_frequencies in enumerate(frequencies, 1):
                category_frequencies += np.count_nonzero(chunk == category, axis=(0, 1))
        for category, proportions in enumerate(frequencies / frequencies.sum(axis=0), 1):
            columns[f"p{category}"] = np.where(category <= category_counts, proportions, np.nan)
    return Table(columns)
