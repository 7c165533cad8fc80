"""One sweep from exact draws of the item and population parameters gives exact draws.

The data sets are so small that rejection sampling from the prior gives exact draws, without MCMC.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from fastirt.kernels.gibbs.scale_moves import ShiftRule
from fastirt.kernels.sweeps import SLICE_ONLY_STEPS
from fastirt.model.compiled import CompiledModel
from fastirt.model.postprocessing import DrawPostprocessor
from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.model_sampler import ModelSampler
from tests.support.monte_carlo import is_standard_normal
from tests.support.reference_model import ReferenceModel

PROPOSAL_COUNT = 40_000
MAX_INITIAL_DRAWS = 600
SWEEP_COUNT = 12
RESPONSES = np.array([[0, 0, 1], [2, 2, 2], [1, -1, 0], [2, 1, 2], [0, 1, -1], [1, 2, 2]])
PRIORS = {
    "slope": "lognormal(0.3,0.5)",
    "intercept": "normal(0.3,1.2)",
    "guessing": "beta(5,17)",
    "mean": "normal(0.2,0.8)",
    "sd": "lognormal(0,0.4)",
}


@dataclass(frozen=True)
class Case:
    model_option: str
    priors: dict[str, str] = field(default_factory=dict)  # these override PRIORS
    group_count: int = 1
    item_count: int = 3
    repeat_count: int = 1  # the number of persons with each row of RESPONSES


class Move(NamedTuple):
    sampler_name: str
    mean_leapfrog_steps: float | None = None  # None keeps the result of the warm-up


class ExactPosterior(NamedTuple):
    prior_draws: dict[str, np.ndarray]
    importance_weights: np.ndarray  # normalized
    accepted_indices: np.ndarray  # the prior draws that rejection sampling accepts


# With a half-normal prior, slopes are drawn by adaptive rejection sampling.
CASES = {
    "rasch": Case("rasch", group_count=2),
    "1pl": Case("1pl"),
    "2pl": Case("2pl", {"slope": "halfnormal(1.5)"}, group_count=2),
    "3pl": Case("3pl"),
    "grm": Case("grm", {"slope": "halfnormal(1.5)"}),
    "pcm": Case("pcm", {"sd": "halfnormal(1)"}),
    "rsm": Case("rsm"),
    "gpcm": Case("gpcm", {"slope": "normal(1,0.7)"}),
    "grm,3pl,pcm": Case("grm,3pl,pcm"),
    # Conditionals with many terms are drawn by rejection from a normal envelope.
    "2pl repeated": Case("2pl", {"slope": "halfnormal(2)"}, item_count=2, repeat_count=6),
    "grm repeated": Case("grm", {"slope": "halfnormal(2)"}, item_count=2, repeat_count=6),
}
MOVES = {
    "conditionals": Move("gibbs"),
    "hybrid": Move("hybrid"),
    "elliptical slice": Move("marginal", SLICE_ONLY_STEPS),
    "gradient-free": Move("marginal", 0),
    "hamiltonian": Move("marginal", 3),
}


def build_reference_model(case):
    """Return the reference model of `case` and its distinct response patterns."""
    priors = [f"{name}={prior}" for name, prior in (PRIORS | case.priors).items()]
    model = ReferenceModel.from_model_option(
        case.model_option, case.item_count, priors=priors, group_count=case.group_count
    )
    return model, np.minimum(RESPONSES[:, : case.item_count], np.subtract(model.category_counts, 1))


def compile_case(case):
    model, responses = build_reference_model(case)
    return CompiledModel(*model.build_inputs(np.tile(responses, (case.repeat_count, 1))))


@cache
def sample_exact_posterior(case_name):
    case = CASES[case_name]
    model, responses = build_reference_model(case)
    rng = np.random.default_rng(1)
    prior_draws = model.draw_from_prior(PROPOSAL_COUNT, rng)
    log_likelihood = model.compute_marginal_log_likelihood(prior_draws, responses, 25, 4.8)
    weights = np.exp(case.repeat_count * log_likelihood.sum(axis=0))
    is_accepted = rng.random(PROPOSAL_COUNT) < weights / weights.max()
    accepted_indices = np.flatnonzero(is_accepted)[:MAX_INITIAL_DRAWS]
    assert len(accepted_indices) >= 100
    return ExactPosterior(prior_draws, weights / weights.sum(), accepted_indices)


def solve_free_parameters(compiled_model, draws):
    """Find the free parameters of `draws` by least squares, since the values are linear in them."""
    variables = {
        "slope": draws["slope"],
        "intercept": draws["intercept"],
        "log_guessing": np.log(
            draws["guessing"], out=np.zeros_like(draws["slope"]), where=draws["guessing"] > 0
        ),
        "group_mean": draws["group_mean"],
        "group_sd": draws["group_sd"],
    }
    layout = compiled_model.layout
    compute_values = compiled_model.parameters.compute_values
    value_indices = np.concatenate([layout.variable_indices[name] for name in variables])
    origin = compute_values(np.zeros(layout.free_count))[value_indices]
    basis = [compute_values(row)[value_indices] - origin for row in np.eye(layout.free_count)]
    values = np.hstack(list(variables.values()))
    return np.ascontiguousarray((values - origin) @ np.linalg.pinv(basis))


def run_sweeps(initial_draws, compiled_model, move):
    """Return the parameters after each sweep, with the axes (initial draw, sweep, parameter)."""
    postprocessor = DrawPostprocessor(compiled_model)
    settings = SamplingSettings(chains=1, sampler=move.sampler_name)
    sampler = ModelSampler(compiled_model, settings, postprocessor.value_indices, False)
    sampler.run_warmup(map, lambda completed_count, planned_count: None)
    chain = sampler.chains[0]
    if move.mean_leapfrog_steps is not None:
        whitened_moves = sampler.transition.get_kernels(0).whitened_moves
        whitened_moves.gradient_move_probability = 1
        whitened_moves.mean_leapfrog_steps = move.mean_leapfrog_steps
    values = []
    for free_parameters in solve_free_parameters(compiled_model, initial_draws):
        chain.set_position(free_parameters)
        sampler.transition.invalidate_position(0)
        values.append(chain.draw_batch(SWEEP_COUNT, 1, postprocessor.value_indices).values)
    variables = postprocessor.extract_variables(np.vstack(values), None, None)
    variables.setdefault("guessing", np.zeros_like(variables["slope"]))
    draws = np.hstack([variables[name] for name in initial_draws])
    return draws.reshape(len(values), SWEEP_COUNT, -1)


def compute_z_scores(case_name, move_name, compiled_model):
    """Test the mass below three quantiles of each parameter, after one sweep and over all."""
    prior_draws, weights, accepted_indices = sample_exact_posterior(case_name)
    initial_draws = {name: draws[accepted_indices] for name, draws in prior_draws.items()}
    chain_draws = run_sweeps(initial_draws, compiled_model, MOVES[move_name])
    proposals = np.hstack(list(prior_draws.values()))
    is_free = np.ptp(proposals, axis=0) > 0
    proposals = proposals[:, is_free]
    chain_draws = chain_draws[:, :, is_free]
    # A move that changes nothing would pass the other checks.
    assert np.mean(chain_draws[:, 0] != proposals[accepted_indices]) > 0.2

    resampled_indices = np.random.default_rng(2).choice(PROPOSAL_COUNT, 2000, p=weights)
    z_scores = []
    for quantile in np.quantile(proposals[resampled_indices], [0.1, 0.5, 0.9], axis=0):
        expected = weights @ (proposals < quantile)
        importance_variance = weights**2 @ ((proposals < quantile) - expected) ** 2
        first_sweep = chain_draws[:, 0] < quantile
        all_sweeps = np.mean(chain_draws < quantile, axis=1)
        for actual, variance in (
            (first_sweep, expected * (1 - expected)),  # the count after one sweep is binomial
            (all_sweeps, np.mean((all_sweeps - expected) ** 2, axis=0)),
        ):
            standard_error = np.sqrt(importance_variance + variance / len(actual))
            z_scores.append((actual.mean(axis=0) - expected) / standard_error)
    return z_scores


@pytest.mark.parametrize("move_name", MOVES)
@pytest.mark.parametrize("case_name", CASES)
def test_move_preserves_the_exact_posterior(case_name, move_name):
    compiled_model = compile_case(CASES[case_name])
    assert is_standard_normal(compute_z_scores(case_name, move_name, compiled_model))


@pytest.mark.parametrize("move_name", MOVES)
def test_perturbed_prior_is_detected(move_name):
    compiled_model = compile_case(replace(CASES["3pl"], priors={"slope": "lognormal(0.45,0.5)"}))
    assert not is_standard_normal(compute_z_scores("3pl", move_name, compiled_model))


def test_shift_of_intercepts_with_the_wrong_sign_is_detected():
    compiled_model = compile_case(CASES["3pl"])
    shift_rules = compiled_model.layout.gibbs.shift_rules
    shift_rules[:] = np.where(shift_rules >= 0, ShiftRule.WITH_THETA, ShiftRule.UNCHANGED)
    assert not is_standard_normal(compute_z_scores("3pl", "conditionals", compiled_model))
