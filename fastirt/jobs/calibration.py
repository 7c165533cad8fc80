"""The job of `fit`: it estimates the item and population parameters from responses."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.persons.reliability import estimate_run_reliability
from fastirt.analysis.persons.theta_draws import draw_thetas
from fastirt.analysis.posterior import Posterior
from fastirt.data.responses import Responses
from fastirt.jobs.calibration_kind import FIT_KIND
from fastirt.model.compiled import CompiledModel
from fastirt.model.identification.sign import build_uncertain_sign_error, find_person_row
from fastirt.model.postprocessing import DrawPostprocessor
from fastirt.model.prior_description import format_priors
from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler
from fastirt.sampling.model_sampler import ModelSampler
from fastirt.sampling.random_streams import StreamId
from fastirt.sampling.sampler import DrawBatch
from fastirt.sampling.sampler_selection import select_sampler
from fastirt.scoring.eap import score_persons
from fastirt.store.inputs import RunInputs
from fastirt.store.reader import RunFile
from fastirt.store.schema import RunSchema, Variable
from fastirt.utils.arrays import Array, Indices
from fastirt.utils.threads import ParallelMap

# Limits on the thetas retained by default: values in all chains, and draws in each chain.
DEFAULT_RETAINED_VALUE_COUNT = 40_000
MAX_DEFAULT_RETAINED_DRAW_COUNT = 100
# With this many thresholds or more, draws of item parameters are stored as float32.
MIN_SINGLE_PRECISION_THRESHOLD_COUNT = 2000


class CalibrationJob:
    """The `Job` that samples the model `inputs.model_spec` with `settings`.

    `text_attributes` are stored as root attributes of the run file.
    """

    def __init__(
        self, inputs: RunInputs, settings: SamplingSettings, text_attributes: dict[str, str]
    ) -> None:
        assert inputs.model_spec is not None
        self.compiled_model = CompiledModel(inputs.responses, inputs.model_spec)
        self._postprocessor = DrawPostprocessor(self.compiled_model)
        is_standardized = self._postprocessor.is_standardized  # rescaling a draw needs its thetas
        sampler_name = select_sampler(
            self.compiled_model, settings.sampler, records_theta=is_standardized
        )
        settings = replace(settings, sampler=sampler_name)
        sampler_class = ModelSampler
        if inputs.model_spec.fix_anchors:
            from fastirt.jobs.fixed_anchors import FixedAnchorSampler

            sampler_class = FixedAnchorSampler
        self.sampler = sampler_class(
            self.compiled_model,
            settings,
            self._postprocessor.value_indices,
            records_theta=is_standardized,
        )
        self.schema = RunSchema(
            kind=FIT_KIND.name,
            inputs=inputs,
            settings=settings,
            variables=_list_variables(self.compiled_model),
            retained_theta_count=_count_retained_draws(settings, inputs.responses.person_count),
            result_defaults={"reliability": np.nan, "standardised": int(is_standardized)},
            text_attributes=text_attributes | {"priors": format_priors(inputs.model_spec)},
        )

    def extract_variables(
        self, chain_index: int, first_draw: int, batch: DrawBatch
    ) -> dict[str, Array]:
        """Return the item and population parameters of `batch`, on the reported scale."""
        theta_rows = self.sampler.context.theta_rows
        return self._postprocessor.extract_variables(batch.values, batch.theta, theta_rows)

    def draw_retained_theta(
        self, run_file: RunFile, draw_indices: Indices, parallel_map: ParallelMap
    ) -> Iterable[Array]:
        """Draw each person's theta given the parameters of `run_file` at `draw_indices`."""
        posterior = FIT_KIND.create_posterior(run_file, self.compiled_model)
        theta_sampler = ThetaSampler(
            self.compiled_model, representatives=self.sampler.context.class_representatives
        )
        return draw_thetas(
            posterior, theta_sampler, draw_indices, StreamId.RETAINED_THETA, parallel_map
        )

    def compute_run_statistics(
        self, run_file: RunFile, parallel_map: ParallelMap
    ) -> dict[str, float]:
        """Check the sign of the scale in `run_file`, and return its reliability."""
        model = self.compiled_model
        posterior = FIT_KIND.create_posterior(run_file, model)
        if model.spec.positive is not None:
            self._validate_positive_person(posterior, model.spec.positive)
        return {"reliability": estimate_run_reliability(posterior, parallel_map)}

    def _validate_positive_person(self, posterior: Posterior, person_id: str) -> None:
        """Repeat on the posterior the check of `--positive`, which was approximate before."""
        model = self.compiled_model
        row = find_person_row(model.responses, person_id, "--positive")
        scores = score_persons(model.responses.select_rows(np.array([row])), posterior.bank)
        if scores["lower"][0] < model.spec.reference_mean:
            raise build_uncertain_sign_error(person_id, model.responses, model.principal_component)


def _count_retained_draws(settings: SamplingSettings, person_count: int) -> int | None:
    """Return the number of draws of theta to retain in each chain, or None for all."""
    if settings.keep_theta is None:
        draw_count = DEFAULT_RETAINED_VALUE_COUNT // (settings.chains * person_count)
        return min(max(draw_count, 1), MAX_DEFAULT_RETAINED_DRAW_COUNT)
    return settings.keep_theta if isinstance(settings.keep_theta, int) else None


def _list_variables(model: CompiledModel) -> list[Variable]:
    threshold_labels = _format_threshold_labels(model.responses)
    dtype = "f4" if len(threshold_labels) >= MIN_SINGLE_PRECISION_THRESHOLD_COUNT else "f8"
    return [
        *_list_item_variables(model, threshold_labels, dtype),
        *_list_latent_variables(model, dtype),
        *_list_dif_variables(model, dtype),
        *_list_hyperparameter_variables(model, dtype),
    ]


def _list_item_variables(
    model: CompiledModel, threshold_labels: list[str], dtype: str
) -> list[Variable]:
    item_axis = _build_axis("item", model.responses.item_names)
    threshold_axis = _build_axis("threshold", threshold_labels)
    constant_guessing = None if any(family.has_guessing for family in model.families) else 0.0
    return [
        Variable("slope", item_axis, dtype=dtype, is_summarized=True),
        Variable("intercept", threshold_axis, dtype=dtype, is_summarized=True),
        Variable("difficulty", threshold_axis, dtype=dtype),
        Variable(
            "guessing", item_axis, dtype=dtype, is_summarized=True, constant_value=constant_guessing
        ),
    ]


def _list_latent_variables(model: CompiledModel, dtype: str) -> list[Variable]:
    return [
        Variable(
            variable.name,
            _build_axis(variable.dimension, variable.labels),
            dtype="f8" if variable.requires_double_precision else dtype,
            is_summarized=True,
        )
        for variable in model.latent.list_variables()
    ]


def _list_dif_variables(model: CompiledModel, dtype: str) -> list[Variable]:
    if "dif" not in model.layout.variable_indices:
        return []
    # Format 1 stores the groups and the items as one axis.
    pairs = itertools.product(model.populations.group_labels, model.responses.item_names)
    axis = _build_axis("group_item", (f"{item_name}:{group}" for group, item_name in pairs))
    return [Variable("dif", axis, dtype=dtype, is_summarized=True)]


def _list_hyperparameter_variables(model: CompiledModel, dtype: str) -> list[Variable]:
    variables = []
    for name, value_indices in model.layout.variable_indices.items():
        if name == "pooled_intercept_mean":
            rank_axis = _build_axis("rank", range(1, len(value_indices) + 1))
            variables.append(Variable(name, rank_axis, dtype=dtype, is_summarized=True))
        elif name.startswith("pooled"):
            variables.append(Variable(name, is_summarized=True))
    return variables


def _format_threshold_labels(responses: Responses) -> list[str]:
    """Label a dichotomous item's threshold "ITEM", and any other "ITEM:LOWER|UPPER"."""
    return [
        item_name if len(labels) == 2 else f"{item_name}:{lower}|{upper}"
        for item_name, labels in zip(responses.item_names, responses.category_labels, strict=True)
        for lower, upper in itertools.pairwise(labels)
    ]


def _build_axis(dimension_name: str, labels: Iterable[object]) -> dict[str, Array]:
    return {dimension_name: np.array(list(map(str, labels)), StringDType())}
