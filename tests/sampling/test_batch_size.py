"""Cost estimates limit the duration of a batch, and do not affect the draws."""

import numpy as np
import pytest

import fastirt
from fastirt.sampling import batch_size
from fastirt.sampling.sampler_selection import TRANSITIONS

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


@pytest.mark.parametrize("sampler", TRANSITIONS)
def test_draws_do_not_depend_on_the_duration_limit(sampler, monkeypatch):
    data = fastirt.simulate(persons=80, items=5, seed=1)
    options = {"sampler": sampler, "iter": 10, "burn": 150, "chains": 2, "seed": 1}
    expected = fastirt.fit(data, **options).posterior["slope"]
    monkeypatch.setattr(batch_size, "MAX_BATCH_NANOSECONDS", 1)
    warmup_counts = []

    def record_progress(stage, completed_count, planned_count):
        if stage == "warm-up":
            warmup_counts.append(completed_count)

    actual = fastirt.fit(data, progress=record_progress, **options).posterior["slope"]
    assert warmup_counts == list(range(1, 151))
    np.testing.assert_array_equal(actual, expected)
