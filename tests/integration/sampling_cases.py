"""One sampling function for each kind of run and sampler."""

from functools import partial

import fastirt

DRAW_GROUP_NAMES = ("posterior", "posterior_predictive", "posterior_persons")


def fit_simulated_responses(item_count=6, **options):
    responses = fastirt.simulate(persons=60, items=item_count, model="3pl,grm", seed=1)
    return fastirt.fit(responses, model="3pl,grm", **options)


SAMPLING_FUNCTIONS = {
    "lsat": fastirt.lsat,
    "lsat marginal": partial(fastirt.lsat, sampler="marginal"),
    "bones": fastirt.bones,
    "fit gibbs": partial(fit_simulated_responses, sampler="gibbs"),
    "fit marginal": partial(fit_simulated_responses, sampler="marginal"),
    "fit standardized": partial(fit_simulated_responses, item_count=100),
}


def read_all_draws(run, group_names=DRAW_GROUP_NAMES):
    """Return the draws of every variable of `run`, keyed by (group, variable)."""
    return {
        (group_name, name): draws
        for group_name in group_names
        for name, draws in getattr(run, group_name).items()
    }
