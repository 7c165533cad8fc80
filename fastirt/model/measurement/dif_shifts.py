"""Parameters for uniform differential item functioning."""

import numpy as np

from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.measurement.item_parameters import ItemLayout
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats, Indices

DIF_PRIOR = Prior("normal", 0.0, 1.0)


def add_dif_shifts(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    spec: ModelSpec,
    *,
    reference_index: int,
    response_counts: Floats,
) -> None:
    """Define each focal group's items as the reference group's, plus one intercept shift per item.

    Only `items` have free shifts, with the prior of `spec`. `response_counts` has shape
    (group, item), and `reference_index` is the reference group's row.
    """
    group_count = len(response_counts)
    shift_indices = builder.reserve_variable("dif", np.zeros(response_counts.size))
    shift_indices = shift_indices.reshape(response_counts.shape)
    focal_groups = np.delete(np.arange(group_count), reference_index)[:, None]
    free_indices = shift_indices[focal_groups, items].ravel()
    builder.declare_free(
        free_indices,
        initial_values=0.0,
        initial_sds=1 / np.sqrt(response_counts[focal_groups, items].ravel() / 6 + 1),
    )
    builder.add_prior(free_indices, spec.priors.get("dif", DIF_PRIOR))

    def compute_focal_indices(reference_indices: Indices) -> Indices:
        """Return the value indices of each focal group's copy of one kind of parameter."""
        return reference_indices + (focal_groups - reference_index) * len(reference_indices)

    for value_indices in (
        item_layout.slope_indices,
        item_layout.intercept_indices,
        item_layout.log_guessing_indices,
    ):
        builder.add_links(value_indices, compute_focal_indices(value_indices))
    builder.add_links(
        shift_indices[focal_groups, item_layout.index.threshold_item_indices],
        compute_focal_indices(item_layout.intercept_indices),
    )
