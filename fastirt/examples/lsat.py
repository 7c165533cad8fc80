"""LSAT: the Rasch model for section 6 of the Law School Aptitude Test (Bock & Aitkin 1981).

logit P(correct) = beta * theta - alpha, which is a 1PL model with slope beta and intercepts -alpha.
The variable `a` is alpha minus its mean over the items.
"""

import json
import math
from collections.abc import Iterable, Sequence

import numpy as np

from fastirt.analysis.model_fit.pattern_probabilities import ResponsePatterns, compute_g2
from fastirt.analysis.parameters.summary import build_parameter_table
from fastirt.analysis.persons.theta_draws import draw_thetas
from fastirt.analysis.posterior import Posterior, RunTraits
from fastirt.data.responses import Responses
from fastirt.examples.bugs_data import LsatData, read_lsat_data, read_lsat_inits
from fastirt.items.families import ONE_PL, count_free_parameters
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.jobs.job import Job
from fastirt.jobs.run_kind import RunKind
from fastirt.model.compiled import CompiledModel
from fastirt.model.priors import parse_priors
from fastirt.model.spec import ModelSpec
from fastirt.options.sampling import SamplingSettings
from fastirt.report.console import SUMMARY_DECIMAL_PLACES, format_truncated_table
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler
from fastirt.sampling.marginal.maximum_likelihood import estimate_rasch_parameters
from fastirt.sampling.model_sampler import ModelSampler
from fastirt.sampling.random_streams import StreamId, draw_prediction_uniforms
from fastirt.sampling.sampler import DrawBatch
from fastirt.store.inputs import RunInputs
from fastirt.store.reader import RunFile
from fastirt.store.schema import THETA_NAME, RunSchema, Variable
from fastirt.utils.arrays import Array, Floats, Indices
from fastirt.utils.output_paths import FilePath
from fastirt.utils.threads import ParallelMap
from fastirt.validation.identifiability import validate_identifiability

LSAT_PRIORS = ["intercept=normal(0,100)", "slope=halfnormal(100)"]
# With more items, the number of possible patterns does not fit an int64 attribute.
MAX_INTEGER_PATTERN_ITEM_COUNT = 62


def create_lsat_job(
    data_path: FilePath | None,
    inits_paths: Sequence[FilePath],
    settings: SamplingSettings,
    text_attributes: dict[str, str],
) -> Job:
    """Create the job for the BUGS list at `data_path`, or for the bundled data if that is None.

    `inits_paths` has a list of initial values for each of the first chains. `settings` and
    `text_attributes` are as for `LsatJob`; the attribute "patterns" is added here.
    """
    data = read_lsat_data(data_path)
    item_count = data.patterns.shape[1]
    category_matrix = np.repeat(data.patterns, data.counts, axis=0)  # one row for each student
    responses = Responses.from_dense(
        category_matrix,
        person_ids=np.arange(1, len(category_matrix) + 1),
        item_names=tuple(map(str, range(1, item_count + 1))),
        category_labels=(("0", "1"),) * item_count,
    )
    spec = ModelSpec(families=(ONE_PL,) * item_count, priors=parse_priors(LSAT_PRIORS))
    validate_identifiability(CompiledModel(responses, spec))
    initial_rows = [_read_initial_parameters(path, data) for path in inits_paths]
    initial_values = np.reshape(initial_rows, (-1, item_count + 1))
    inputs = RunInputs(responses, spec, initial_values=initial_values)
    # The responses alone would lose the order of the patterns, and those with count 0.
    pattern_counts = {
        "".join(map(str, pattern)): count
        for pattern, count in zip(data.patterns.tolist(), data.counts.tolist(), strict=True)
    }
    return LsatJob(inputs, settings, {"patterns": json.dumps(pattern_counts)} | text_attributes)


def _read_initial_parameters(path: FilePath, data: LsatData) -> Floats:
    """Return the free parameters: the intercepts, then the slope, with NaN where none is given.

    Theta is drawn before anything reads it, so its initial value is not used.
    """
    inits = read_lsat_inits(path, data)
    intercept = np.full(data.patterns.shape[1], np.nan) if inits.alpha is None else -inits.alpha
    return np.append(intercept, np.nan if inits.beta is None else inits.beta)


class LsatJob:
    """The `Job` that samples the LSAT model in `inputs` with `settings`.

    `text_attributes` are stored as root attributes of the run file. Its entry "patterns" is a JSON
    object with the count of each response pattern.
    """

    def __init__(
        self, inputs: RunInputs, settings: SamplingSettings, text_attributes: dict[str, str]
    ) -> None:
        assert inputs.model_spec is not None
        responses = inputs.responses
        self.compiled_model = CompiledModel(responses, inputs.model_spec)
        self._parameter_index = self.compiled_model.parameter_index
        # With --keep-theta N, theta is not recorded while sampling but drawn afterwards.
        thinned_count = settings.keep_theta if isinstance(settings.keep_theta, int) else None
        records_theta = thinned_count is None
        self.sampler = ModelSampler(
            self.compiled_model,
            settings,
            value_indices=np.arange(self._parameter_index.parameter_count),
            records_theta=records_theta,
            initial_values=() if inputs.initial_values is None else list(inputs.initial_values),
        )
        pattern_counts = json.loads(text_attributes["patterns"])
        self._pattern_counts = np.array(list(pattern_counts.values()))
        self._patterns = ResponsePatterns(
            self._parameter_index,
            np.array([list(map(int, pattern)) for pattern in pattern_counts]),
        )
        degrees_of_freedom = _count_degrees_of_freedom(self._parameter_index)
        self.schema = RunSchema(
            kind=LSAT_KIND.name,
            inputs=inputs,
            settings=settings,
            variables=_list_variables(responses, list(pattern_counts), records_theta),
            retained_theta_count=thinned_count or 0,
            result_defaults={"G2": np.nan, "G2_df": degrees_of_freedom},
            text_attributes=text_attributes,
        )

    def extract_variables(
        self, chain_index: int, first_draw: int, batch: DrawBatch
    ) -> dict[str, Array]:
        """Return the parameters of `batch` under the example's names, and its predictions."""
        slope, intercept, _ = self._parameter_index.unpack_parameters(batch.values)
        draw_count = len(batch.values)
        theta_new = self._draw_new_theta(chain_index, first_draw, draw_count)
        variables = {
            "alpha": -intercept,
            "a": intercept.mean(axis=1, keepdims=True) - intercept,
            "beta": slope[:, 0],
            "theta_new": theta_new,
            "P_theta": self._patterns.compute_conditional_probabilities(batch.values, theta_new),
            "pattern_probability": self._patterns.compute_marginal_probabilities(
                batch.values, mean=np.zeros(draw_count), sd=np.ones(draw_count)
            ),
        }
        if batch.theta is not None:
            variables[THETA_NAME] = batch.theta
        return variables

    def draw_retained_theta(
        self, run_file: RunFile, draw_indices: Indices, parallel_map: ParallelMap
    ) -> Iterable[Array]:
        """Draw each student's theta given the parameters of `run_file` at `draw_indices`."""
        posterior = LSAT_KIND.create_posterior(run_file, self.compiled_model)
        theta_sampler = ThetaSampler(self.compiled_model)
        return draw_thetas(
            posterior, theta_sampler, draw_indices, StreamId.RETAINED_THETA, parallel_map
        )

    def compute_run_statistics(
        self, run_file: RunFile, parallel_map: ParallelMap
    ) -> dict[str, float]:
        """Return G2 at the posterior means of the pattern probabilities in `run_file`."""
        probabilities = run_file.posterior.compute_mean("pattern_probability")
        return {"G2": compute_g2(self._pattern_counts, probabilities)}

    def _draw_new_theta(self, chain_index: int, first_draw: int, draw_count: int) -> Floats:
        """Draw a new student's standard normal theta for each draw, by the Box-Muller transform."""
        seed = self.schema.settings.seed
        uniforms = draw_prediction_uniforms(seed, chain_index, first_draw, draw_count, 2)
        radius = np.sqrt(-2 * np.log1p(-uniforms[:, 0]))
        theta: Floats = radius * np.cos(2 * np.pi * uniforms[:, 1])
        return theta


def _list_variables(
    responses: Responses, pattern_labels: list[str], records_theta: bool
) -> list[Variable]:
    item_axis = {"item": np.arange(1, responses.item_count + 1)}
    pattern_axis = {"pattern": np.array(pattern_labels)}
    variables = [
        Variable("alpha", item_axis, is_summarized=True),
        Variable("a", item_axis, is_summarized=True),
        Variable("beta", is_summarized=True),
        Variable("theta_new"),
        Variable("P_theta", pattern_axis),
        Variable("pattern_probability", pattern_axis),
    ]
    if records_theta:
        variables.append(Variable(THETA_NAME, {"person": responses.person_ids}, dtype="f4"))
    return variables


def _count_degrees_of_freedom(index: ItemParameterIndex) -> float:
    """Count G2's degrees of freedom over all possible patterns, whether listed or not."""
    if index.item_count > MAX_INTEGER_PATTERN_ITEM_COUNT:
        return math.prod([2.0] * index.item_count)  # overflows to inf, where ** would raise
    parameter_count = count_free_parameters(index.families, index.category_counts).total
    return int(2**index.item_count - 1 - parameter_count)


def convert_lsat_variables(variables: dict[str, Floats]) -> dict[str, Floats]:
    """Convert `variables`, which has alpha and beta, to the variables that `fit` stores."""
    alpha = variables["alpha"]
    beta = variables["beta"]
    return {
        "slope": beta * np.ones_like(alpha),
        "intercept": -alpha,
        "guessing": np.zeros_like(alpha),
        "group_mean": np.zeros_like(beta),
        "group_sd": np.ones_like(beta),
    }


def format_lsat_title(posterior: Posterior) -> str:
    """Return the numbers of students and items in `posterior` as one line."""
    run_file = posterior.run_file
    item_count = len(run_file.item_names)
    return f"LSAT: Rasch model for {run_file.person_count:,} students and {item_count} items"


def format_lsat_body(posterior: Posterior) -> list[str]:
    """Return the parameter table of `posterior`, and a note with G2 if the run is finished."""
    run_file = posterior.run_file
    table = build_parameter_table(posterior)
    note = "mml: the marginal maximum likelihood estimates of Bock & Aitkin (1981)"
    if np.isnan(table["mml"]).any():
        note += "; missing, because no finite maximum was found"
    if run_file.is_finished:
        note += f"\nG2 = {run_file.attrs['G2']:.2f} on {run_file.attrs['G2_df']} degrees of freedom"
    return [format_truncated_table(table, SUMMARY_DECIMAL_PLACES), note]


LSAT_KIND = RunKind(
    name="lsat",
    job_factory=LsatJob,
    traits=RunTraits(
        title="LSAT: the Rasch model",
        slope_name="beta",
        convert_variables=convert_lsat_variables,
        compute_mml_estimates=estimate_rasch_parameters,
        parameter_note=(
            "Here logit P(correct) = beta * theta - alpha, `a` is the centred alpha, and `mml` is "
            "the marginal maximum likelihood estimate."
        ),
    ),
    format_title=format_lsat_title,
    format_body=format_lsat_body,
    item_variable_names=("alpha",),
)
