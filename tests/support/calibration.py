"""Simulation-based calibration (Talts et al. 2018).

The true parameters are drawn from the prior and the responses from those parameters, so each true
value's rank among the posterior draws must be uniform. The log-likelihood is ranked too, because it
detects a sampler that ignores the data (Modrák et al. 2023).
"""

import numpy as np
from scipy import stats

from fastirt.errors import InputError
from fastirt.jobs.calibration import CalibrationJob
from fastirt.store.inputs import RunInputs
from fastirt.validation.identifiability import validate_identifiability

SAMPLERS = ["gibbs", "marginal", "hybrid"]
PRIORS = {
    "default": [],
    "narrow": ["slope=lognormal(0.2,0.4)", "intercept=normal(0,1.5)", "sd=lognormal(0,0.4)"],
}
MISSING_RATE = 0.1
FALSE_ALARM_RATE = 1e-4  # for each model and sampler


def drop_persons(responses):
    """Drop two persons in three, which gives a posterior that is too wide."""
    return responses[::3]


def duplicate_persons(responses):
    """Count each person twice, which gives a posterior that is too narrow."""
    return np.vstack([responses, responses])


def draw_posterior(job):
    job.sampler.run_warmup(map, lambda completed, total: None)
    settings = job.schema.settings
    chains = []
    for chain_index in range(settings.chains):
        batch = job.sampler.draw_batch(chain_index, 0, settings.max_draw_count)
        chains.append(job.extract_variables(chain_index, 0, batch))
    return {name: np.vstack([chain[name] for chain in chains]) for name in chains[0]}


def compute_rank_z_scores(
    model, settings, person_count, replication_count, seed, corrupt_responses=np.asarray
):
    """Return each true value's rank as a normal score, as (replication, free quantity)."""
    rng = np.random.default_rng(seed)
    ranks = []
    while len(ranks) < replication_count:
        is_observed = rng.random((person_count, model.item_count)) > MISSING_RATE
        truth = model.draw_from_prior(1, rng, model.count_respondents(is_observed))
        responses = np.where(is_observed, model.simulate_responses(truth, person_count, rng), -1)
        inputs = RunInputs(*model.build_inputs(corrupt_responses(responses)))
        job = CalibrationJob(inputs, settings.with_seed(int(rng.integers(2**31))), {})
        try:
            validate_identifiability(job.compiled_model)
        except InputError:  # Selection on the data alone leaves each posterior unchanged.
            continue
        draws = draw_posterior(job)
        draws.setdefault("guessing", np.zeros_like(draws["slope"]))
        stacked = {name: np.vstack([truth[name], draws[name]]) for name in truth}
        log_likelihood = model.compute_marginal_log_likelihood(stacked, responses).sum(axis=0)
        values = np.column_stack([*stacked.values(), log_likelihood])
        values = values[:, np.ptp(values, axis=0) > 0]
        smaller_counts = np.sum(values[1:] < values[0], axis=0)
        ranks.append((smaller_counts + rng.random(len(smaller_counts))) / len(values))
    return stats.norm.ppf(ranks)


def compute_calibration_p_value(z_scores):
    """Test the mean, variance and shape of each column, with Bonferroni's correction."""
    replication_count = len(z_scores)
    variance_cdf = stats.chi2.cdf(np.sum(z_scores**2, axis=0), replication_count)
    p_values = np.concatenate(
        [
            2 * stats.norm.sf(np.abs(z_scores.sum(axis=0)) / np.sqrt(replication_count)),
            2 * np.minimum(variance_cdf, 1 - variance_cdf),
            stats.kstest(z_scores, stats.norm.cdf, axis=0).pvalue,
        ]
    )
    return min(1.0, p_values.min() * len(p_values))
