"""The packed order of item parameters, and its agreement with the kernels."""

import numpy as np
import pytest
from scipy import special

from fastirt.items.families import GPCM, GRM, THREE_PL
from fastirt.items.parameter_index import ItemParameterIndex, pack_item_parameters


@pytest.fixture
def parameter_index():
    return ItemParameterIndex([GRM, THREE_PL, GPCM], np.array([3, 2, 4]))


def test_thresholds_and_categories_are_numbered_by_item(parameter_index):
    assert parameter_index.threshold_offsets.tolist() == [0, 2, 3, 6]
    assert parameter_index.threshold_item_indices.tolist() == [0, 0, 1, 2, 2, 2]
    assert parameter_index.threshold_ranks.tolist() == [0, 1, 0, 0, 1, 2]
    assert parameter_index.category_offsets.tolist() == [0, 3, 5, 9]
    assert parameter_index.category_item_indices.tolist() == [0, 0, 0, 1, 1, 2, 2, 2, 2]
    assert parameter_index.category_ranks.tolist() == [0, 1, 2, 0, 1, 0, 1, 2, 3]
    assert parameter_index.get_threshold_indices(np.array([2, 0])).tolist() == [3, 4, 5, 0, 1]


def test_masks_follow_family_properties(parameter_index):
    assert parameter_index.has_guessing.tolist() == [False, True, False]
    assert parameter_index.is_adjacent.tolist() == [False, False, True]
    assert parameter_index.effective_step_counts.tolist() == [1, 1, 3]


def test_unpacking_inverts_packing(parameter_index):
    packed = np.arange(2 * parameter_index.parameter_count).reshape(2, -1)
    blocks = parameter_index.unpack_parameters(packed)
    assert [block.shape for block in blocks] == [(2, 3), (2, 6), (2, 3)]
    assert np.array_equal(pack_item_parameters(*blocks), packed)
    assert parameter_index.parameter_item_indices.tolist() == [0, 1, 2, 0, 0, 1, 2, 2, 2, 0, 1, 2]


def test_tiling_repeats_families_with_their_counts(parameter_index):
    tiled_index = parameter_index.tile_items(2)
    assert tiled_index.families == (GRM, THREE_PL, GPCM) * 2
    assert tiled_index.category_counts.tolist() == [3, 2, 4] * 2


def test_kernels_read_the_same_packed_order(parameter_index):
    theta = 0.4
    slope = np.array([0.7, 1.3, 2.1])
    intercept = np.array([1.0, -0.5, 0.2, 0.9, -0.3, -1.4])
    packed = pack_item_parameters(slope, intercept, np.array([-np.inf, np.log(0.2), -np.inf]))
    logits = slope[[0, 0, 1, 2, 2, 2]] * theta + intercept
    graded_probabilities = -np.diff([1, *special.expit(logits[:2]), 0])
    correct_probability = 0.2 + 0.8 * special.expit(logits[2])
    partial_credit_probabilities = special.softmax([0, *np.cumsum(logits[3:])])
    probabilities = parameter_index.kernel_items.compute_probabilities(packed, np.array([theta]))
    assert probabilities[:, 0] == pytest.approx(
        [
            *graded_probabilities,
            1 - correct_probability,
            correct_probability,
            *partial_credit_probabilities,
        ]
    )
