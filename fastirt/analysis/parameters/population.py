"""The table of population means and standard deviations, and of latent regression coefficients."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.frequency_weights import count_respondents, find_row_groups
from fastirt.analysis.parameters.linking_error import estimate_linking_variance_proportion
from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats

DECIMAL_PLACES = 6
LOCATION_PARAMETERS = ("mean", "adjusted_mean", "form_mean")  # a scale's origin shifts these


class ParameterRows(NamedTuple):
    """The table's rows for one parameter, one for each label."""

    parameter: str
    labels: Sequence[str]
    person_counts: Array
    draws: Floats  # (chain, draw, label)


def build_population_table(posterior: Posterior, scale: ReportingScale = THETA_SCALE) -> Table:
    """Return the population parameters of `posterior` on the reporting scale `scale`.

    The overall mean and sd come first, with an empty label. Then come groups, forms and regression.
    """
    if not posterior.estimates_items:
        raise InputError(
            "This run scored persons on fixed items, so it has no population estimates."
        )
    posterior.validate_has_draws()
    sections = list(_generate_parameter_rows(posterior))
    parameters = np.array([section.parameter for section in sections for _ in section.labels])
    labels = [label for section in sections for label in section.labels]
    draws = scale.unit * np.concatenate([section.draws for section in sections], axis=2)
    draws += np.where(np.isin(parameters, LOCATION_PARAMETERS), scale.origin, 0.0)
    pooled_draws = draws.reshape(-1, len(parameters))
    sd = np.std(pooled_draws - pooled_draws[0], axis=0)  # exactly 0 for a fixed parameter
    lower, upper = np.quantile(pooled_draws, [0.025, 0.975], axis=0)
    columns = {
        "parameter": parameters,
        "label": np.array(labels, StringDType()),
        "n": np.concatenate([section.person_counts for section in sections]).astype(np.intp),
        "estimate": pooled_draws.mean(axis=0),
        "sd": sd,
        "lower": lower,
        "upper": upper,
    }
    anchors = posterior.model_spec.anchors
    if anchors is not None and anchors.draws is not None:
        variance_proportion = estimate_linking_variance_proportion(posterior, draws)
        columns["linking_error"] = sd * np.sqrt(variance_proportion)
    return Table(columns, DECIMAL_PLACES)


def _generate_parameter_rows(posterior: Posterior) -> Iterator[ParameterRows]:
    spec = posterior.model_spec
    compiled_model = posterior.compiled_model
    populations = compiled_model.populations
    group_labels = populations.group_labels
    variables = posterior.read_population_variables()
    group_sizes = np.bincount(
        find_row_groups(compiled_model), count_respondents(compiled_model), len(group_labels)
    )
    total_size = group_sizes.sum(keepdims=True)

    mean, variance = compiled_model.latent.compute_moments(variables)
    yield ParameterRows("mean", [""], total_size, mean[..., None])
    yield ParameterRows("sd", [""], total_size, np.sqrt(variance)[..., None])

    if spec.group:
        group_means, group_variances = compiled_model.latent.compute_group_moments(variables)
        yield ParameterRows("mean", group_labels, group_sizes, group_means)
        yield ParameterRows("sd", group_labels, group_sizes, np.sqrt(group_variances))
        if spec.anchors is not None or spec.regress:  # otherwise the reference's mean is fixed
            reference_index = populations.reference_index
            focal_indices = np.delete(np.arange(len(group_labels)), reference_index)
            focal_labels = [group_labels[group_index] for group_index in focal_indices]
            differences = group_means[..., focal_indices] - group_means[..., [reference_index]]
            yield ParameterRows("difference", focal_labels, group_sizes[focal_indices], differences)

    if spec.forms:
        row_strata = populations.stratum_indices[populations.population_indices]
        form_sizes = np.bincount(row_strata, count_respondents(compiled_model))
        form_means, form_variances = compiled_model.latent.compute_form_moments(variables)
        yield ParameterRows("form_mean", populations.form_labels, form_sizes, form_means)
        yield ParameterRows("form_sd", populations.form_labels, form_sizes, np.sqrt(form_variances))

    if spec.regress:
        if spec.group:
            yield ParameterRows("adjusted_mean", group_labels, group_sizes, variables["group_mean"])
        residual_labels = group_labels if spec.group else [""]
        yield ParameterRows("residual_sd", residual_labels, group_sizes, variables["group_sd"])
        covariate_names = populations.covariates.names
        covariate_sizes = total_size.repeat(len(covariate_names))
        yield ParameterRows("coef", covariate_names, covariate_sizes, variables["coef"])
