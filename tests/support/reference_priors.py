"""The default item priors in plain SciPy, as docs/models.md states them.

`respondent_counts` has the number of responses to each item, with the axes (group, item).
`hyperparameters` maps "slope", "guessing", "location" and "gap" to a center and a spread, each with
the axes (draw, ...). The gaps have a center for each gap.
"""

import numpy as np
from scipy import special, stats

CENTER_PRIORS = {
    "slope": stats.gamma(3, scale=0.5),
    "guessing": stats.norm(-1.4, 1.5),
    "location": stats.norm(0, 5),
    "gap": stats.norm(1, 3),
}
# The degrees of freedom and scale of each spread's prior, and the spread of its pseudo-items.
SPREAD_PRIORS = {
    "slope": (10, 0.45, 1.1),
    "guessing": (20, 0.5, None),
    "location": (6, 2.0, 5.0),
    "gap": (6, 1.25, 5.0),
}


def get_variance_prior(name, member_count, respondent_counts):
    degrees_of_freedom, scale, wide_spread = SPREAD_PRIORS[name]
    square_sum = degrees_of_freedom * scale**2
    if wide_spread:
        squared_counts = respondent_counts.sum(axis=0) ** 2
        pseudo_item_count = member_count * np.mean(squared_counts / (squared_counts + 300**2))
        degrees_of_freedom += pseudo_item_count
        square_sum += pseudo_item_count * wide_spread**2
    return stats.invgamma(degrees_of_freedom / 2, scale=square_sum / 2)


def get_member_distribution(name, center, spread):
    """Return the distribution of the members, before truncation and, for guessing, as logits."""
    if name == "slope":
        return stats.logistic(center, center * spread * np.sqrt(3) / np.pi)
    return stats.norm(center, spread)


def draw_members(name, center_ids, respondent_counts, draw_count, rng):
    """Draw one member for each of `center_ids`, which number the centers from 0."""
    member_count = len(center_ids)
    if not member_count:
        return np.empty((draw_count, 0))
    centers = CENTER_PRIORS[name].rvs((draw_count, center_ids.max() + 1), random_state=rng)
    if name == "slope" and member_count == 1:
        return centers
    variance_prior = get_variance_prior(name, member_count, respondent_counts)
    spread = np.sqrt(variance_prior.rvs((draw_count, 1), random_state=rng))
    distribution = get_member_distribution(name, centers[:, center_ids], spread)
    tail_probabilities = rng.random((draw_count, member_count))
    if name == "slope":
        tail_probabilities *= distribution.sf(0)
    members = distribution.isf(tail_probabilities)
    return special.expit(members) if name == "guessing" else members


def compute_log_density(name, members, center_ids, respondent_counts, hyperparameters):
    """Return the joint log density of `members` and their hyperparameters, for each draw."""
    member_count = members.shape[1]
    if not member_count:
        return 0
    if name == "slope" and member_count == 1:
        return CENTER_PRIORS[name].logpdf(members[:, 0])
    centers, spread = hyperparameters[name]
    distribution = get_member_distribution(name, centers, spread[:, None])
    if name == "guessing":
        terms = distribution.logpdf(special.logit(members)) - np.log(members * (1 - members))
    else:
        terms = distribution.logpdf(members) - (distribution.logsf(0) if name == "slope" else 0)
    distinct_centers = centers[:, np.unique(center_ids, return_index=True)[1]]
    variance_prior = get_variance_prior(name, member_count, respondent_counts)
    return (
        terms.sum(axis=1)
        + CENTER_PRIORS[name].logpdf(distinct_centers).sum(axis=1)
        + variance_prior.logpdf(spread**2)
        + np.log(spread)
    )
