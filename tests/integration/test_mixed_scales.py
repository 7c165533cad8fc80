"""A file whose items measure two latent traits always gives a warning or an error."""

import numpy as np
import pytest

import fastirt
from fastirt import DimensionWarning
from tests.support.surveys import fit_quickly

SHORT_RUN_OPTIONS = {"iter": 100, "chains": 2}


def simulate_two_scales(correlation, person_count=1000):
    """Simulate seven highly discriminating items on one trait, and four weaker ones on another."""
    rng = np.random.default_rng(2)
    traits = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], person_count)
    logits = np.repeat(traits * [2.5, 1.6], [7, 4], axis=1)
    latent_responses = logits + rng.logistic(size=(person_count, 11))
    return {
        f"q{index}": np.digitize(column, [-1, 1]) for index, column in enumerate(latent_responses.T)
    }


def test_fit_and_report_name_the_items_of_the_second_scale(tmp_path):
    run = fit_quickly(simulate_two_scales(-0.15, 1500), **SHORT_RUN_OPTIONS)
    assert "Near-zero discrimination: q7, q8, q9, q10." in str(run)
    with pytest.warns(DimensionWarning, match="not unidimensional"):
        run.table("itemfit")
    run.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "not unidimensional" in page
    assert "Near-zero discrimination" in page
    assert "free slopes" not in page


@pytest.mark.parametrize("person_count", [25, 400])
def test_positive_or_uncertain_slopes_are_not_flagged_as_near_zero(person_count):
    first_scale = dict(list(simulate_two_scales(0, person_count).items())[:7])
    assert "Near-zero discrimination" not in str(fit_quickly(first_scale, **SHORT_RUN_OPTIONS))


@pytest.mark.parametrize("remedy", [{"signed": True}, {"reverse": "q7,q8,q9,q10"}])
def test_negatively_correlated_scale_is_rejected_and_each_remedy_warns(remedy):
    data = simulate_two_scales(-0.5)
    with pytest.raises(fastirt.InputError, match="not unidimensional, fit each scale separately"):
        fit_quickly(data, **SHORT_RUN_OPTIONS)
    with pytest.warns(DimensionWarning, match="not unidimensional"):
        fit_quickly(data, **remedy, **SHORT_RUN_OPTIONS).table("itemfit")
