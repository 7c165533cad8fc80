"""New items that follow the bank: its models, its shared slope and its rating scale steps."""

from collections import Counter

import numpy as np

from fastirt.items.bank import Bank, BankParameters
from fastirt.items.families import GRM, RASCH, TWO_PL, ItemFamily, get_family
from fastirt.items.shared_parameters import label_shared_parameter_sets
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.measurement.item_parameters import ItemLayout
from fastirt.utils.arrays import Booleans, Indices


def select_bank_models(bank: Bank) -> tuple[str, str]:
    """Return the --model entries for new dichotomous and polytomous items on `bank`.

    Each is the bank's most frequent model of that kind, or else the other kind's counterpart.
    """
    binary = _find_modal_family([family for family in bank.families if family.is_binary])
    polytomous = _find_modal_family([family for family in bank.families if not family.is_binary])
    if binary is None:
        binary = RASCH if polytomous is not None and polytomous.has_unit_slope else TWO_PL
    if polytomous is None:
        # No polytomous family shares an estimated slope, and a unit slope would not be the bank's.
        counterpart = None if binary.has_shared_slope else binary.polytomous_family_name
        polytomous = GRM if counterpart is None else get_family(counterpart)
    return binary.name, polytomous.name


def _find_modal_family(families: list[ItemFamily]) -> ItemFamily | None:
    return Counter(families).most_common(1)[0][0] if families else None


def declare_following_items(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    anchors: Bank,
    anchor_indices: Indices,
    *,
    new_items: Indices,
    initial_parameters: BankParameters,
) -> Indices:
    """Declare those of `new_items` that share a parameter with `anchors`, and return the others.

    Such an item has only its location as a free parameter. The anchors must have been declared.
    """
    index = item_layout.index
    set_labels = label_shared_parameter_sets(anchors, anchors.point)
    is_following = np.zeros(index.item_count, dtype=bool)
    is_shared = index.has_shared_slope | index.has_shared_steps
    shapes = np.where(index.has_shared_steps, index.category_counts, 0)
    for shape in np.unique(shapes[anchor_indices][is_shared[anchor_indices]]):
        is_member = is_shared & (shapes == shape)
        items = new_items[is_member[new_items]]
        if len(items):
            anchor = anchor_indices[_select_largest_set(set_labels, is_member[anchor_indices])]
            _link_to_anchor(builder, item_layout, items, anchor, initial_parameters)
            is_following[items] = True
    return new_items[~is_following[new_items]]


def _select_largest_set(set_labels: Indices, is_candidate: Booleans) -> int:
    """Return the first candidate of the set that has the most candidates."""
    largest_label = np.bincount(set_labels[is_candidate]).argmax()
    return int(np.argmax(is_candidate & (set_labels == largest_label)))


def _link_to_anchor(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    anchor: int,
    initial_parameters: BankParameters,
) -> None:
    """Give `items` the slope and the steps of the item `anchor`, and each a free location."""
    index = item_layout.index
    slope_indices = item_layout.slope_indices[items]
    builder.set_constants(slope_indices, 0)
    builder.add_links(item_layout.slope_indices[anchor], slope_indices)

    thresholds = index.get_threshold_indices(items).reshape(len(items), -1)
    intercept_indices = item_layout.intercept_indices[thresholds]
    builder.set_constants(intercept_indices, 0)
    location_indices = builder.reserve_values(np.zeros(len(items)))
    builder.declare_free(
        location_indices,
        initial_values=initial_parameters.intercept[0, thresholds].mean(axis=1),
        initial_sds=item_layout.location_sds[items],
        block_ids=slope_indices,
        shift_rules=slope_indices,
    )
    builder.add_links(location_indices[:, None], intercept_indices)
    step_count = thresholds.shape[1]
    if step_count > 1:
        anchor_thresholds = index.get_threshold_indices(np.array([anchor]))
        centering = np.eye(step_count) - 1 / step_count
        anchor_intercepts = item_layout.intercept_indices[anchor_thresholds]
        builder.add_links(anchor_intercepts, intercept_indices[:, :, None], centering)
