"""NUTS on the 2PL, graded or 3PL posterior with theta integrated out.

Usage: marginal_numpyro.py MODEL DATA.npz BURN DRAWS

The seconds exclude start-up and compilation. The metric is diagonal: on the 3PL, a dense one
gave a fifth of the ESS per second.
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.nn import log_sigmoid, softplus
from numpyro import distributions, factor, sample
from numpyro.infer.util import initialize_model

numpyro.enable_x64()
model_name = sys.argv[1]
data = dict(np.load(sys.argv[2]))
burn_count = int(sys.argv[3])
draw_count = int(sys.argv[4])
node = data["node"]
log_weight = data["log_weight"]
item_count = data["above_lowest"].shape[1]


def integrate_theta(log_likelihood):
    """`log_likelihood` is person by node."""
    factor("responses", jnp.log(jnp.exp(log_likelihood + log_weight).sum(axis=1)).sum())


def sample_slopes():
    return sample("slope", distributions.LogNormal(0, 1).expand([item_count]))


def sample_intercepts():
    return sample("intercept", distributions.Normal(0, 3).expand([item_count]))


def evaluate_2pl(above_lowest, adjacent_cuts):
    slope = sample_slopes()
    intercept = sample_intercepts()
    zero_score_term = -softplus(jnp.outer(node, slope) + intercept).sum(axis=1)
    integrate_theta(jnp.outer(above_lowest @ slope, node) + zero_score_term)
    factor("correct", data["category_frequency"][:, 1] @ intercept)


def evaluate_3pl(above_lowest, adjacent_cuts):
    logit = jnp.outer(sample_slopes(), node) + sample_intercepts()[:, None]
    guessing = sample("guessing", distributions.Beta(5, 17).expand([item_count]))[:, None]
    log_incorrect = jnp.log1p(-guessing) + log_sigmoid(-logit)
    log_correct = jnp.log(guessing + (1 - guessing) * jax.nn.sigmoid(logit))
    integrate_theta(above_lowest @ (log_correct - log_incorrect) + log_incorrect.sum(axis=0))


def evaluate_graded(above_lowest, adjacent_cuts):
    """The likelihood is derived in marginal_graded.stan."""
    slope = sample_slopes()
    category_frequency = data["category_frequency"]
    ordered = distributions.constraints.ordered_vector
    cut_count = category_frequency.shape[1] - 1
    cut = sample("cut", distributions.ImproperUniform(ordered, (item_count,), (cut_count,)))
    factor("prior", distributions.Normal(0, 3).log_prob(cut).sum())
    logit = (jnp.outer(slope, node)[:, None] - cut[:, :, None]).reshape(-1, len(node))
    integrate_theta(jnp.outer(above_lowest @ slope, node) - adjacent_cuts @ softplus(logit))
    factor("gaps", (category_frequency[:, 1:-1] * jnp.log(-jnp.expm1(-jnp.diff(cut)))).sum())
    factor("cuts", -(category_frequency[:, 1:] * cut).sum())


def main():
    model = {"2pl": evaluate_2pl, "3pl": evaluate_3pl, "grm": evaluate_graded}[model_name]
    key = jax.random.key(1)
    responses = (data["above_lowest"].astype(float), data["adjacent_cuts"].astype(float))
    init_strategy = numpyro.infer.init_to_uniform(radius=0.5)
    model_info = initialize_model(key, model, model_args=responses, init_strategy=init_strategy)
    nuts = numpyro.infer.NUTS(potential_fn=model_info.potential_fn)

    def advance_chain(state, _):
        state = nuts.sample(state, (), {})
        return state, state.z

    def run_chain(state):
        return jax.lax.scan(advance_chain, state, length=burn_count + draw_count)[1]

    initial_state = nuts.init(key, burn_count, model_info.param_info.z)
    compiled = jax.jit(run_chain).lower(initial_state).compile()
    start_time = time.process_time()
    chain = jax.block_until_ready(compiled(initial_state))
    print(f"seconds={time.process_time() - start_time}")
    values = jax.vmap(model_info.postprocess_fn)(
        {site: z[burn_count:] for site, z in chain.items()}
    )
    table = {site: np.reshape(value, (draw_count, -1)) for site, value in values.items()}
    header = [f"{site}.{j + 1}" for site, block in table.items() for j in range(block.shape[1])]
    cells = np.hstack(list(table.values()))
    np.savetxt("draws.csv", cells, delimiter=",", header=",".join(header), comments="")


main()
