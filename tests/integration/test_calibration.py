"""A small simulation-based calibration; scripts/studies/calibration.py is the large one."""

import numpy as np
import pytest

from fastirt.items.families import ITEM_FAMILIES
from fastirt.options.sampling import SamplingSettings
from tests.support.calibration import (
    FALSE_ALARM_RATE,
    PRIORS,
    SAMPLERS,
    compute_calibration_p_value,
    compute_rank_z_scores,
    drop_persons,
    duplicate_persons,
)
from tests.support.reference_model import ReferenceModel

FAMILY_NAMES = list(ITEM_FAMILIES)
PERSON_COUNT = 30
ITEM_COUNT = 5
REPLICATION_COUNT = 25


def run_calibration(family_name, sampler, corrupt_responses=np.asarray, prior_name="narrow"):
    model = ReferenceModel.from_model_option(family_name, ITEM_COUNT, priors=PRIORS[prior_name])
    settings = SamplingSettings(iter=120, burn=40, thin=4, chains=1, sampler=sampler)
    seed = FAMILY_NAMES.index(family_name), SAMPLERS.index(sampler)
    z_scores = compute_rank_z_scores(
        model, settings, PERSON_COUNT, REPLICATION_COUNT, seed, corrupt_responses
    )
    return compute_calibration_p_value(z_scores)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("family_name", FAMILY_NAMES)
def test_true_values_rank_uniformly_among_the_draws(family_name, sampler):
    assert run_calibration(family_name, sampler) > FALSE_ALARM_RATE


@pytest.mark.parametrize("sampler", ["gibbs", "marginal"])
@pytest.mark.parametrize("family_name", ["3pl", "grm"])
def test_true_values_rank_uniformly_under_the_default_priors(family_name, sampler):
    assert run_calibration(family_name, sampler, prior_name="default") > FALSE_ALARM_RATE


@pytest.mark.parametrize("corrupt_responses", [drop_persons, duplicate_persons])
def test_a_wrong_posterior_fails(corrupt_responses):
    assert run_calibration("gpcm", "gibbs", corrupt_responses) < FALSE_ALARM_RATE
