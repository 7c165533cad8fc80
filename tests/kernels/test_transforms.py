"""The order of free parameters that the item transforms require."""

import numpy as np
import pytest

from fastirt.kernels.model.transforms import Constraint, ParameterTransform

REAL = Constraint.REAL
POSITIVE = Constraint.POSITIVE
LOG_GUESSING = Constraint.LOG_GUESSING


def build_transform(constraints, intercept_counts):
    return ParameterTransform(
        constraints=np.array(constraints, dtype=np.uint8),
        intercept_counts=np.array(intercept_counts, dtype=np.uint8),
        population_roles=np.zeros(len(constraints), dtype=np.uint8),
        person_proportions=np.zeros(len(constraints)),
        reference_mean=0.0,
        reference_sd=1.0,
    )


def test_transform_is_invertible_for_a_3pl_item_and_a_graded_item():
    transform = build_transform(
        [LOG_GUESSING, POSITIVE, REAL, POSITIVE, REAL, Constraint.BELOW_PREVIOUS],
        [0, 1, 0, 2, 0, 0],
    )
    free_parameters = np.array([np.log(0.2), 1.3, -0.4, 0.05, 1.0, 0.9])
    unconstrained = transform.unconstrain_points(free_parameters[None])[0]
    np.testing.assert_allclose(transform.constrain_point(unconstrained), free_parameters, 1e-12)


@pytest.mark.parametrize(
    ("constraints", "intercept_counts", "invalid_index"),
    [
        ([REAL, POSITIVE], [0, 1], 1),
        ([POSITIVE, POSITIVE, REAL, REAL], [1, 1, 0, 0], 0),
        ([POSITIVE, REAL, LOG_GUESSING], [1, 0, 0], 2),
        ([LOG_GUESSING, REAL], [0, 0], 0),
    ],
    ids=["slope last", "slopes first", "guessing last", "guessing without slope"],
)
def test_invalid_parameter_order_is_rejected(constraints, intercept_counts, invalid_index):
    with pytest.raises(ValueError, match=f"Free parameter {invalid_index} is not followed"):
        build_transform(constraints, intercept_counts)
