"""The test of the anchors for drift, which precedes sampling and decides which are released."""

from typing import NamedTuple

from fastirt.analysis.invariance.drift import (
    DRIFT_ATTRIBUTE,
    RELEASED_FLAG,
    compute_drift,
    count_tested_anchors,
    encode_drift,
)
from fastirt.errors import InputError
from fastirt.model.compiled import CompiledModel
from fastirt.utils.formatting import format_name_list, pluralize
from fastirt.utils.threads import create_thread_pool


class AnchorScreening(NamedTuple):
    """The anchors to release, with the notes and the run's attributes that record the test."""

    released_items: tuple[str, ...]
    notes: list[str]
    text_attributes: dict[str, str]


def screen_anchors(compiled_model: CompiledModel, thread_count: int | None) -> AnchorScreening:
    """Test the anchors of `compiled_model`. Raise `InputError` if no majority of them is stable."""
    with create_thread_pool(thread_count) as parallel_map:
        drift = compute_drift(compiled_model, parallel_map)
    text_attributes = {DRIFT_ATTRIBUTE: encode_drift(drift)}
    if isinstance(drift, str):
        return AnchorScreening((), [drift], text_attributes)
    items = tuple(drift["item"][drift["flag"] == RELEASED_FLAG].tolist())
    if not items:
        return AnchorScreening((), [], text_attributes)
    tested_count = count_tested_anchors(drift)
    finding = (
        f"{len(items):,} of {tested_count:,} anchors {pluralize(len(items), 'has', 'have')} "
        f"drifted from the bank ({format_name_list(items)})"
    )
    if 2 * len(items) >= tested_count:
        raise InputError(
            f"{finding}, so no stable majority defines the bank's scale. Check that the key, the "
            "categories and the scaling constant are the bank's. Then name the items that have "
            "changed in --release, or pass --keep-drifted to link through all anchors as they are."
        )
    note = (
        f"{finding}. {pluralize(len(items), 'It is', 'They are')} released and estimated anew, "
        "and the other anchors set the scale."
    )
    return AnchorScreening(items, [note], text_attributes)
