"""Arguments and warnings of `fit` that apply only to Python callers."""

import numpy as np
import pytest

import fastirt


def test_run_in_memory_is_not_advised_to_resume():
    responses = fastirt.simulate(persons=200, items=5, seed=1)
    with pytest.warns(fastirt.ConvergenceWarning, match="Run longer with --iter 80;") as recorded:
        fastirt.fit(responses, iter=20, burn=30)
    assert recorded.pop(fastirt.ConvergenceWarning).filename == __file__


@pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
def test_person_with_few_responses_can_define_the_positive_direction():
    theta = np.append(0.8, np.linspace(-2, 2, 40))
    slope = np.tile([3.0, -3.0], 150)
    votes = np.random.default_rng(1).logistic(size=(41, 300)) < np.outer(theta, slope)
    votes = votes.astype(float)
    votes[0, 20:] = np.nan
    run = fastirt.fit(votes, signed=True, positive="1", iter=40, burn=30, seed=1)
    assert np.corrcoef(run.table("persons")["theta"], theta)[0, 1] > 0.9
