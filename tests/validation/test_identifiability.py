"""The parameter count in the identifiability check."""

import numpy as np
import pytest

from fastirt.errors import InputError
from fastirt.items.families import get_families
from fastirt.validation.identifiability import _validate_parameter_count


@pytest.mark.parametrize(
    ("family_names", "category_counts", "expected_count"),
    [
        (["2pl", "2pl"], [2, 2], 4),
        (["3pl"] * 3, [2] * 3, 9),
        (["2pl", "rsm"], [2, 4], 6),
        (["1pl", "pcm"], [2, 3], 5),  # a slope, the population's sd and three intercepts
    ],
)
def test_unidentified_model_is_rejected(family_names, category_counts, expected_count):
    with pytest.raises(InputError, match=f"cannot identify {expected_count} parameters"):
        _validate_parameter_count(get_families(family_names), np.array(category_counts))


@pytest.mark.parametrize(
    ("family_names", "category_counts"),
    [
        (["1pl"] * 2, [2, 2]),
        (["rasch", "pcm"], [2, 3]),
        (["rsm"] * 2, [3, 3]),
        (["2pl"] * 3, [2] * 3),
    ],
)
def test_smallest_identified_model_is_accepted(family_names, category_counts):
    _validate_parameter_count(get_families(family_names), np.array(category_counts))
