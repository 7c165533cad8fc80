"""Random item banks, and simulated responses to a bank."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import MISSING_CATEGORY
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.families import ItemFamily
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.kernels.model.impute import draw_categories
from fastirt.utils.arrays import Floats

CELLS_PER_CHUNK = 1_000_000


def generate_random_bank(
    families: Sequence[ItemFamily], category_count: int, generator: np.random.Generator
) -> Bank:
    """Return a bank with one random item for each of `families`, on a normal(0, 1) population.

    Items of polytomous families have `category_count` categories. Slopes are lognormal(0, 0.3),
    locations are normal(0, 1) and lower asymptotes are beta(5, 17).
    """
    item_count = len(families)
    category_counts = np.array(
        [family.max_category_count or category_count for family in families], dtype=np.intp
    )
    parameter_index = ItemParameterIndex(families, category_counts)
    slope = generator.lognormal(0, 0.3, item_count)
    slope[parameter_index.has_shared_slope] = slope[0]
    slope[parameter_index.has_unit_slope] = 1
    difficulty = _draw_difficulties(parameter_index, category_count, generator)
    intercept = -slope[parameter_index.threshold_item_indices] * difficulty
    guessing = np.where(parameter_index.has_guessing, generator.beta(5, 17, item_count), 0.0)
    return Bank(
        items=tuple(f"item{item_index + 1}" for item_index in range(item_count)),
        families=tuple(families),
        category_counts=category_counts,
        category_labels=tuple(tuple(map(str, range(count))) for count in category_counts),
        point=BankParameters(slope[None], intercept[None], guessing[None], np.zeros(1), np.ones(1)),
    )


def simulate_responses(
    bank: Bank, theta: Floats, generator: np.random.Generator, missing_rate: float = 0.0
) -> NDArray[np.uint8]:
    """Return category indices of shape (person, item) for `theta`, at the bank's point estimate.

    Each cell is `MISSING_CATEGORY` with probability `missing_rate`.
    """
    item_indices = np.arange(bank.item_count)
    theta_columns = np.zeros_like(item_indices)  # every item depends on the same theta
    categories = np.empty((len(theta), bank.item_count), dtype=np.uint8)
    rows_per_chunk = max(1, CELLS_PER_CHUNK // bank.item_count)
    for start in range(0, len(theta), rows_per_chunk):
        rows = slice(start, start + rows_per_chunk)
        chunk = categories[rows]
        chunk[:] = draw_categories(
            bank.kernel_items,
            bank.point.packed[0],
            item_indices,
            theta_columns,
            theta[rows, None],
            generator.random((len(chunk), bank.item_count)),
        )
        if missing_rate:
            chunk[generator.random(chunk.shape) < missing_rate] = MISSING_CATEGORY
    return categories


def _draw_difficulties(
    parameter_index: ItemParameterIndex, category_count: int, generator: np.random.Generator
) -> Floats:
    """Return a difficulty for each threshold: the item's location plus increasing steps."""
    item_count = parameter_index.item_count
    gaps = generator.uniform(0.5, 1.5, (item_count, category_count - 1)) * 3 / category_count
    gaps[parameter_index.has_shared_steps] = gaps[0]
    steps = np.cumsum(gaps, axis=1)
    steps -= steps.mean(axis=1, keepdims=True)
    steps[parameter_index.threshold_counts == 1] = 0
    difficulty: Floats = generator.standard_normal((item_count, 1)) + steps
    return difficulty[parameter_index.threshold_item_indices, parameter_index.threshold_ranks]
