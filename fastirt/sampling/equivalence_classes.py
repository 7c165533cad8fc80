"""Classes of persons with equal conditional distributions of theta, which share computations."""

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.responses.sparse_reductions import find_class_representatives, sum_by_row
from fastirt.model.compiled import CompiledModel
from fastirt.utils.arrays import Floats, Indices, compute_offsets
from fastirt.utils.records import define_record


@define_record
class EquivalenceClasses:
    """A partition of selected rows of the responses, as `ThetaConditionals` reads it."""

    row_offsets: Indices  # of all rows of the responses
    item_category_indices: NDArray[np.int32]  # for each response
    correct_bitset: NDArray[np.uint32] | None
    representative_rows: Indices  # for each class
    population_indices: Indices  # for each class, in ascending order
    member_offsets: Indices  # class k has the members member_offsets[k]:member_offsets[k + 1]
    member_indices: Indices  # indices into the selected rows

    def create_mode_estimates(self, mean: Floats | float, sd: Floats | float) -> Floats:
        """Return `mean` and `sd` as initial mode estimates, with shape (class, 2)."""
        estimates = np.empty((len(self.representative_rows), 2))
        estimates[:, 0] = mean
        estimates[:, 1] = sd
        return estimates


def find_representative_rows(compiled_model: CompiledModel) -> Indices:
    """Return, for each row of `compiled_model`, the first row of its class.

    The rows of a class have the same population and response pattern. If the sum score is
    sufficient, the same items and sum score replace the pattern.
    """
    row_offsets = compiled_model.responses.row_offsets
    item_category_index = compiled_model.item_category_index
    row_labels = compiled_model.populations.population_indices
    column_keys = None
    if compiled_model.has_sufficient_sum_score:
        index = compiled_model.parameter_index
        item_scores = index.category_ranks.astype(float)
        sum_scores = sum_by_row(row_offsets, item_category_index, item_scores).astype(np.intp)
        row_labels = row_labels * (sum_scores.max() + 1) + sum_scores
        column_keys = index.category_item_indices.astype(np.int32)
    return find_class_representatives(row_offsets, item_category_index, column_keys, row_labels)


def build_equivalence_classes(
    compiled_model: CompiledModel, representatives: Indices, rows: Indices
) -> EquivalenceClasses:
    """Partition `rows` of `compiled_model`, which may repeat, by their `representatives`."""
    population_indices = compiled_model.populations.population_indices
    class_sizes = np.bincount(representatives[rows], minlength=len(representatives))
    class_rows = np.flatnonzero(class_sizes)
    class_rows = class_rows[np.argsort(population_indices[class_rows], kind="stable")]
    class_index_by_row = np.zeros(len(representatives), dtype=np.intp)
    class_index_by_row[class_rows] = np.arange(len(class_rows))
    return EquivalenceClasses(
        row_offsets=compiled_model.responses.row_offsets,
        item_category_indices=compiled_model.item_category_index,
        correct_bitset=compiled_model.correct_bitset,
        representative_rows=class_rows,
        population_indices=population_indices[class_rows],
        member_offsets=compute_offsets(class_sizes[class_rows]),
        member_indices=np.argsort(class_index_by_row[representatives[rows]], kind="stable"),
    )
