"""The models in plain NumPy: a reference for the kernels that shares no code with them.

`parameters` is a dict with the run file's variable names, each an array of (draw, ...).
`responses` is a (person, item) array of category indices, with -1 for a missing response.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special, stats

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.responses import MISSING_CATEGORY, Responses
from fastirt.items.families import get_families
from fastirt.model.priors import parse_priors
from fastirt.model.spec import ModelSpec
from tests.support import reference_priors

DEFAULT_PRIORS = parse_priors(["mean=normal(0,3)", "sd=lognormal(0,1)"])


def compute_log_probabilities(family_name, slope, intercept, guessing, theta):
    """Return log P[category, draw, theta] of one item.

    `intercept` is (draw, threshold) and `theta` is (draw, theta).
    """
    logits = slope[:, None] * theta + intercept.T[:, :, None]
    if family_name in ("pcm", "rsm", "gpcm"):
        cumulative_logits = np.concatenate([np.zeros_like(logits[:1]), np.cumsum(logits, axis=0)])
        return special.log_softmax(cumulative_logits, axis=0)
    log_above = np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
    log_below = log_above - logits
    if family_name == "3pl":
        log_complement = np.log1p(-guessing)[:, None]
        log_correct = np.logaddexp(np.log(guessing)[:, None], log_complement + log_above[0])
        return np.stack([log_complement + log_below[0], log_correct])
    # A middle category is a difference of tail probabilities, taken in the smaller tail.
    from_above = log_above[:-1] + np.log(-np.expm1(log_above[1:] - log_above[:-1]) + 1e-300)
    from_below = log_below[1:] + np.log(-np.expm1(log_below[:-1] - log_below[1:]) + 1e-300)
    log_middle = np.where(logits[1:] > 0, from_below, from_above)
    return np.concatenate([log_below[:1], log_middle, log_above[-1:]])


@dataclass
class ReferenceModel:
    """A test and its priors. Person i is in group i % group_count; group 0 is the reference."""

    family_names: tuple[str, ...]
    category_counts: tuple[int, ...]
    priors: list[str] = field(default_factory=list)
    group_count: int = 1

    def __post_init__(self):
        self.item_count = len(self.family_names)
        self.family_name_array = np.array(self.family_names)
        threshold_counts = np.subtract(self.category_counts, 1)
        self.threshold_item_indices = np.repeat(np.arange(self.item_count), threshold_counts)
        self.threshold_ranks = np.concatenate([np.arange(count) for count in threshold_counts])
        self.parsed_priors = DEFAULT_PRIORS | parse_priors(self.priors)
        self.has_unit_slope = np.isin(self.family_name_array, ["rasch", "pcm", "rsm"])
        self.has_guessing = self.family_name_array == "3pl"
        self.has_shared_slope = self.family_name_array == "1pl"
        self.has_slope_prior = ~self.has_unit_slope & ~self.has_shared_slope
        self.has_slope_prior[np.flatnonzero(self.has_shared_slope)[:1]] = True
        self.has_free_mean = np.arange(self.group_count) > 0
        self.has_free_sd = self.has_free_mean | self.has_unit_slope.any()

    @classmethod
    def from_model_option(cls, model, item_count, category_count=3, **fields):
        """Assign the comma-separated families of `model` to the items cyclically."""
        names = model.split(",")
        family_names = tuple(names[index % len(names)] for index in range(item_count))
        category_counts = tuple(
            2 if name in ("rasch", "1pl", "2pl", "3pl") else category_count for name in family_names
        )
        return cls(family_names, category_counts, **fields)

    def build_inputs(self, responses, **response_fields):
        """Return the `Responses` and the `ModelSpec` that fastirt takes."""
        person_indices = np.arange(len(responses))
        sparse_responses = Responses.from_dense(
            np.where(responses < 0, MISSING_CATEGORY, responses).astype(np.uint8),
            person_indices + 1,
            tuple(f"q{index + 1}" for index in range(self.item_count)),
            tuple(tuple(map(str, range(count))) for count in self.category_counts),
        )
        labels = [str(index) for index in range(self.group_count)]
        groups = CategoricalColumn.from_codes(labels, person_indices % self.group_count)
        fields = {"person_columns": {"group": groups}} | response_fields
        spec = ModelSpec(
            families=get_families(self.family_names),
            priors=parse_priors(self.priors),
            group="group" if self.group_count > 1 else None,
        )
        return replace(sparse_responses, **fields), spec

    def get_prior_distribution(self, name):
        distribution, first_parameter, second_parameter = self.parsed_priors[name]
        if distribution == "beta":
            return stats.beta(first_parameter, second_parameter)
        if distribution == "lognormal":
            return stats.lognorm(second_parameter, scale=np.exp(first_parameter))
        if distribution == "halfnormal":
            return stats.halfnorm(0, second_parameter)
        if name in ("slope", "sd"):
            lower_bound = -first_parameter / second_parameter
            return stats.truncnorm(lower_bound, np.inf, first_parameter, second_parameter)
        return stats.norm(first_parameter, second_parameter)

    def count_respondents(self, is_observed, weights=1):
        """Return the weighted responses in `is_observed`, with the axes (group, item)."""
        counts = (is_observed.T * weights).T
        return np.array([counts[g :: self.group_count].sum(0) for g in range(self.group_count)])

    def draw_from_prior(self, draw_count, rng, respondent_counts=None):
        """The default priors depend on `respondent_counts`, by default 1 in each group."""
        if respondent_counts is None:
            respondent_counts = np.ones((self.group_count, self.item_count))

        def draw_variable(name, is_member):
            if name in self.parsed_priors:
                distribution = self.get_prior_distribution(name)
                return distribution.rvs((draw_count, len(is_member)), random_state=rng)
            center_ids = np.zeros(is_member.sum(), dtype=int)
            draws = np.zeros((draw_count, len(is_member)))
            draws[:, is_member] = reference_priors.draw_members(
                name, center_ids, respondent_counts, draw_count, rng
            )
            return draws

        slope = np.where(self.has_unit_slope, 1.0, draw_variable("slope", self.has_slope_prior))
        slope[:, self.has_shared_slope] = slope[:, self.has_shared_slope][:, :1]
        if "intercept" in self.parsed_priors:
            intercept = self._draw_intercepts(draw_count, rng)
        else:
            intercept = self._draw_default_logits(draw_count, rng, respondent_counts)
        guessing = draw_variable("guessing", self.has_guessing)
        parameters = {
            "slope": slope,
            "intercept": intercept,
            "guessing": np.where(self.has_guessing, guessing, 0.0),
            "group_mean": np.where(
                self.has_free_mean, draw_variable("mean", self.has_free_mean), 0
            ),
            "group_sd": np.where(self.has_free_sd, draw_variable("sd", self.has_free_sd), 1.0),
        }
        if "intercept" not in self.parsed_priors:
            offsets = self._compute_logit_offsets(parameters, respondent_counts)
            intercept -= offsets[:, self.threshold_item_indices]
        return parameters

    def _compute_logit_offsets(self, parameters, respondent_counts):
        """Return each item's slope times the mean theta of its respondents."""
        proportions = respondent_counts / np.maximum(respondent_counts.sum(axis=0), 1)
        return parameters["slope"] * (parameters["group_mean"] @ proportions)

    def _list_gaps(self):
        """Return the threshold after each gap that has a prior, and the ID of its center."""
        is_rating_scale = self.family_name_array == "rsm"
        items = np.append(np.flatnonzero(~is_rating_scale), np.flatnonzero(is_rating_scale)[:1])
        gaps = [
            (threshold, (self.category_counts[item], self.threshold_ranks[threshold]))
            for item in items
            for threshold in np.flatnonzero(self.threshold_item_indices == item)[1:]
        ]
        keys = sorted({key for _, key in gaps})
        rows = [(threshold, keys.index(key)) for threshold, key in gaps]
        return np.array(rows, dtype=int).reshape(-1, 2).T

    def _draw_default_logits(self, draw_count, rng, respondent_counts):
        """Draw the logits at the respondents' mean, restricted to ordered thresholds."""
        thresholds, center_ids = self._list_gaps()
        is_ordered = self.family_name_array[self.threshold_item_indices[thresholds]] == "grm"
        accepted = np.empty((0, len(thresholds)))
        while len(accepted) < draw_count:
            proposals = reference_priors.draw_members(
                "gap", center_ids, respondent_counts, draw_count + 100, rng
            )
            accepted = np.vstack(
                [accepted, proposals[np.all(proposals[:, is_ordered] > 0, axis=1)]]
            )
        gaps = np.zeros((draw_count, len(self.threshold_ranks)))
        gaps[:, thresholds] = accepted[:draw_count]
        locations = reference_priors.draw_members(
            "location", np.zeros(self.item_count, dtype=int), respondent_counts, draw_count, rng
        )
        logits = []
        for item, name in enumerate(self.family_names):
            gap_item = self.family_names.index(name) if name == "rsm" else item
            steps = -np.cumsum(gaps[:, self.threshold_item_indices == gap_item], axis=1)
            logits.append(locations[:, [item]] + steps - steps.mean(axis=1, keepdims=True))
        return np.hstack(logits)

    def _draw_intercepts(self, draw_count, rng):
        """Draw from a normal that is restricted to ordered thresholds or to a rating scale."""
        is_rating_scale = self.family_name_array[self.threshold_item_indices] == "rsm"
        noise = rng.standard_normal((draw_count + 100, len(is_rating_scale)))[:draw_count]
        if is_rating_scale.any():
            noise[:, is_rating_scale] = self._project_to_rating_scale(noise[:, is_rating_scale])
        _, mean, sd = self.parsed_priors["intercept"]
        intercepts = mean + sd * noise
        for item_index in np.flatnonzero(self.family_name_array == "grm"):
            columns = self.threshold_item_indices == item_index
            intercepts[:, columns] = -np.sort(-intercepts[:, columns], axis=1)
        return intercepts

    def _project_to_rating_scale(self, noise):
        """Keep the item and step main effects of `noise`, and drop their interaction."""
        table = noise.reshape(len(noise), np.sum(self.family_name_array == "rsm"), -1)
        steps = table.mean(axis=1, keepdims=True) - table.mean(axis=(1, 2), keepdims=True)
        return (table.mean(axis=2, keepdims=True) + steps).reshape(len(noise), -1)

    def compute_log_prior(self, parameters, hyperparameters, respondent_counts):
        """Up to a constant. reference_priors.py describes the last two arguments."""

        def sum_log_density(name, members, center_ids=(0,)):
            if name in self.parsed_priors:
                return self.get_prior_distribution(name).logpdf(members).sum(axis=1)
            return reference_priors.compute_log_density(
                name, members, center_ids, respondent_counts, hyperparameters
            )

        intercept = parameters["intercept"]
        if "intercept" in self.parsed_priors:
            intercept_term = sum_log_density("intercept", intercept)
        else:
            is_item_threshold = self.threshold_item_indices[:, None] == np.arange(self.item_count)
            locations = intercept @ (is_item_threshold / is_item_threshold.sum(axis=0))
            locations += self._compute_logit_offsets(parameters, respondent_counts)
            thresholds, center_ids = self._list_gaps()
            gaps = intercept[:, thresholds - 1] - intercept[:, thresholds]
            intercept_term = sum_log_density("location", locations)
            intercept_term += sum_log_density("gap", gaps, center_ids)
        return (
            intercept_term
            + sum_log_density("slope", parameters["slope"][:, self.has_slope_prior])
            + sum_log_density("guessing", parameters["guessing"][:, self.has_guessing])
            + sum_log_density("mean", parameters["group_mean"][:, self.has_free_mean])
            + sum_log_density("sd", parameters["group_sd"][:, self.has_free_sd])
        )

    def compute_item_log_probabilities(self, parameters, item_index, theta):
        return compute_log_probabilities(
            self.family_names[item_index],
            parameters["slope"][:, item_index],
            parameters["intercept"][:, self.threshold_item_indices == item_index],
            parameters["guessing"][:, item_index],
            theta,
        )

    def simulate_responses(self, parameters, person_count, rng, missing_rate=0.0):
        """Simulate responses at the first draw of `parameters`."""
        group = np.arange(person_count) % self.group_count
        theta = rng.normal(parameters["group_mean"][0, group], parameters["group_sd"][0, group])
        responses = np.empty((person_count, self.item_count), dtype=int)
        for item_index in range(self.item_count):
            table = self.compute_item_log_probabilities(parameters, item_index, theta[None])
            cdf = np.cumsum(np.exp(table[:-1, 0]), axis=0)
            responses[:, item_index] = np.sum(rng.random(person_count) > cdf, axis=0)
        return np.where(rng.random(responses.shape) < missing_rate, -1, responses)

    def compute_conditional_log_likelihood(self, parameters, responses, theta):
        """Return log P[person, draw, theta] of each person's responses."""
        total = 0
        for item_index, categories in enumerate(responses.T):
            table = self.compute_item_log_probabilities(parameters, item_index, theta)
            # The index -1 of a missing response selects the appended row of zeros.
            total = total + np.concatenate([table, np.zeros_like(table[:1])])[categories]
        return total

    def compute_marginal_log_likelihood(self, parameters, responses, node_count=41, half_width=6):
        """Return log P[person, draw], with theta integrated out on an even grid."""
        nodes = np.linspace(-half_width, half_width, node_count)
        result = np.empty((len(responses), len(parameters["slope"])))
        for group in range(self.group_count):
            rows = slice(group, None, self.group_count)
            theta = (
                parameters["group_mean"][:, [group]] + parameters["group_sd"][:, [group]] * nodes
            )
            log_joint = self.compute_conditional_log_likelihood(parameters, responses[rows], theta)
            log_joint += special.log_softmax(-(nodes**2) / 2)
            maximum = log_joint.max(axis=2)
            result[rows] = maximum + np.log(np.exp(log_joint - maximum[..., None]).sum(axis=2))
        return result
