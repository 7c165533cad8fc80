"""Distractor analysis, which detects likely errors in an answer key."""

import numpy as np

from fastirt.data.labels import normalize_code
from fastirt.data.read_metadata import ReadMetadata
from fastirt.readers.recoding.missing_codes import build_missing_code_map, is_response_text
from fastirt.utils.formatting import format_name_list
from fastirt.validation.item_statistics import ItemStatistics, compute_correlations

# A distractor indicates a miskey if the z score of its point-biserial correlation exceeds the
# first value, and exceeds the key's z score by the second.
MIN_DISTRACTOR_Z_SCORE = 3.0
MIN_Z_SCORE_ADVANTAGE = 2.0


def describe_miskeyed_items(statistics: ItemStatistics, metadata: ReadMetadata) -> dict[int, str]:
    """Return a description of the best distractor of each likely miskeyed item, by item index.

    The result is empty if `metadata` has no key. `statistics` provides the rest scores.
    """
    if metadata.selected_options is None or metadata.key_scores is None:
        return {}
    option_offsets = metadata.text_offsets
    option_scores = np.frombuffer(metadata.text_categories, np.uint8)
    item_indices = np.repeat(np.arange(len(option_offsets) - 1), np.diff(option_offsets))
    option_sums = statistics.sum_rest_by_option(
        metadata.selected_options, option_offsets, option_scores
    )
    option_counts, option_rest_sums, _ = option_sums.T
    item_sums = np.add.reduceat(option_sums, option_offsets[:-1])
    sample_sizes, rest_sums, rest_squares = item_sums[item_indices].T
    # The score is the indicator of an option, so it equals its own square.
    option_rest = compute_correlations(
        sample_sizes=sample_sizes,
        score_sums=option_counts,
        score_squares=option_counts,
        rest_sums=rest_sums,
        rest_squares=rest_squares,
        product_sums=option_rest_sums,
    )
    key_rest = statistics.item_rest
    z_scores = option_rest.z_scores
    suspect_options = np.flatnonzero(
        (option_scores == 0)
        & np.array(list(map(bool, metadata.key_scores)))[item_indices]
        & (z_scores > MIN_DISTRACTOR_Z_SCORE)
        & (z_scores > key_rest.z_scores[item_indices] + MIN_Z_SCORE_ADVANTAGE)
    )
    descriptions = {}
    # In ascending order, an item's best distractor overwrites its others.
    for option_index in suspect_options[np.argsort(z_scores[suspect_options])]:
        item_index = int(item_indices[option_index])
        text = metadata.item_texts[item_index][option_index - option_offsets[item_index]]
        descriptions[item_index] = (
            f"option {format_name_list([text or 'blank'])} has a point-biserial correlation of "
            f"{option_rest.coefficients[option_index]:.2f} with the rest score, and the "
            f"key, {format_key(metadata, item_index)}, has "
            f"{np.nan_to_num(key_rest.coefficients[item_index]):.2f}"
        )
    return dict(sorted(descriptions.items()))


def format_key(metadata: ReadMetadata, item_index: int) -> str:
    """Return the highest-scoring options of item `item_index`, spelled as in `metadata`."""
    assert metadata.key_scores is not None
    scores = metadata.key_scores[item_index]
    spellings = {normalize_code(text): text for text in metadata.item_texts[item_index]}
    best_options = [option for option, score in scores.items() if score == max(scores.values())]
    return "|".join(spellings.get(option, option.upper()) for option in best_options)


def find_unselected_keys(metadata: ReadMetadata) -> list[int]:
    """Return the indices of the items in `metadata` that have responses, but no correct one."""
    no_codes = build_missing_code_map((), ())
    return [
        item_index
        for item_index, scores in enumerate(metadata.key_scores or [])
        if scores
        and any(is_response_text(text, no_codes) for text in metadata.item_texts[item_index])
        and not any(scores.get(normalize_code(text)) for text in metadata.item_texts[item_index])
    ]
