"""The structure of the errors of a bank's items: a block for each item, and common factors.

Errors are in the packed order of the parameters. At a threshold, the error is that of the
difficulty, linearized about the point estimate as the table's sd is.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fastirt.items.bank import Bank
from fastirt.items.families import ItemFamily
from fastirt.items.parameter_index import pack_item_parameters
from fastirt.utils.arrays import Floats, Indices

MIN_UNIQUE_VARIANCE = 1e-4  # of any unit-length combination of an item's standardized errors


class ErrorBlocks(NamedTuple):
    """Items with the same family and number of categories."""

    family: ItemFamily
    item_indices: Indices
    parameter_indices: Indices  # (item, parameter): the packed positions that can have an error


def list_error_blocks(bank: Bank) -> list[ErrorBlocks]:
    """Group the items of `bank` so that each group's parameters form a rectangular array."""
    index = bank.parameter_index
    items_by_shape: dict[tuple[ItemFamily, int], list[int]] = defaultdict(list)
    for item, shape in enumerate(zip(bank.families, bank.category_counts.tolist(), strict=True)):
        items_by_shape[shape].append(item)
    positions = index.unpack_parameters(np.arange(index.parameter_count))
    groups = []
    for (family, _), item_list in items_by_shape.items():
        items = np.array(item_list, dtype=np.intp)
        parameter_indices = pack_item_parameters(
            positions.slope[items, None][:, : int(not family.has_unit_slope)],
            positions.intercept[index.get_threshold_indices(items)].reshape(len(items), -1),
            positions.log_guessing[items, None][:, : int(family.has_guessing)],
        )
        groups.append(ErrorBlocks(family, items, parameter_indices))
    return groups


def compute_difficulty_errors(bank: Bank, slope_errors: Floats, intercept_errors: Floats) -> Floats:
    """Linearize the errors of the difficulties. The last axes are the item and the threshold."""
    threshold_items = bank.parameter_index.threshold_item_indices
    logit_errors = slope_errors[..., threshold_items] * bank.difficulty + intercept_errors
    errors: Floats = np.nan_to_num(-logit_errors / bank.point.slope[0, threshold_items])
    return errors


def compute_unique_power(correlations: Floats, loadings: Floats, exponent: float) -> Floats:
    """Return a matrix power of the covariance that `loadings` leave of each of `correlations`.

    The shapes are (item, parameter, parameter) and (item, parameter, factor).
    """
    eigenvalues, eigenvectors = np.linalg.eigh(correlations - loadings @ loadings.mT)
    powers = np.maximum(eigenvalues, MIN_UNIQUE_VARIANCE) ** exponent
    return np.asarray(eigenvectors * powers[:, None] @ eigenvectors.mT)
