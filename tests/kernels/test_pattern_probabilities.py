"""The probabilities of complete response patterns against the NumPy reference model."""

import numpy as np

from fastirt.analysis.model_fit.pattern_probabilities import ResponsePatterns
from fastirt.items.bank import BankParameters
from fastirt.items.families import get_families
from fastirt.items.parameter_index import ItemParameterIndex
from tests.support.reference_model import ReferenceModel


def test_pattern_probabilities_are_accurate_and_sum_to_one():
    rng = np.random.default_rng(3)
    priors = ["intercept=normal(0,2)", "sd=lognormal(0,0.1)"]
    model = ReferenceModel.from_model_option("rasch,3pl,grm,gpcm", 4, priors=priors)
    parameters = model.draw_from_prior(20, rng)
    theta = rng.normal(size=20)
    responses = np.array(list(np.ndindex(model.category_counts)))
    families = get_families(model.family_names)
    parameter_index = ItemParameterIndex(families, np.array(model.category_counts))
    patterns = ResponsePatterns(parameter_index, responses)
    packed_parameters = BankParameters(*parameters.values()).packed

    sd = parameters["group_sd"][:, 0].copy()
    marginal = patterns.compute_marginal_probabilities(packed_parameters, np.zeros(20), sd)
    log_marginal = model.compute_marginal_log_likelihood(parameters, responses, 801, 8)
    np.testing.assert_allclose(marginal, np.exp(log_marginal).T, atol=1e-7)
    np.testing.assert_allclose(marginal.sum(axis=1), 1)

    conditional = patterns.compute_conditional_probabilities(packed_parameters, theta)
    log_conditional = model.compute_conditional_log_likelihood(
        parameters, responses, theta[:, None]
    )
    np.testing.assert_allclose(conditional, np.exp(log_conditional[:, :, 0]).T, rtol=1e-9)
