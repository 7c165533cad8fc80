"""The sentences on forms, missing covariates and sampling weights in the output of `fit`."""

import numpy as np

from fastirt.analysis.frequency_weights import count_respondents, find_row_groups, get_row_counts
from fastirt.analysis.posterior import Posterior
from fastirt.model.compiled import CompiledModel
from fastirt.utils.formatting import format_name_list, quote_value


def format_population_paragraphs(posterior: Posterior) -> list[str]:
    """State how the population model of `posterior` treats forms, covariates and weights."""
    spec = posterior.model_spec
    paragraphs = []
    if spec.forms:
        paragraphs.append(_format_forms(posterior.compiled_model))
    if spec.regress and posterior.compiled_model.populations.covariates.imputed_rows:
        paragraphs.append(_format_imputation(posterior.compiled_model))
    if posterior.run_file.has_sampling_weights:
        paragraphs.append(_format_weights(posterior.compiled_model))
    return paragraphs


def _format_forms(model: CompiledModel) -> str:
    item_names = model.responses.item_names
    descriptions = [
        f"form {number} ({len(items)} items, {item_names[items[0]]} to {item_names[items[-1]]})"
        for number, items in enumerate(model.spec.forms, 1)
    ]
    return (
        f"The takers of {len(descriptions)} test forms differ on the common items, so each form "
        f"has its own population in the calibration: {format_name_list(descriptions)}. The scale "
        "and the scores refer to the takers of all forms together, and the table `population` "
        "has each form's mean and sd."
    )


def _format_imputation(model: CompiledModel) -> str:
    populations = model.populations
    imputed_rows = populations.covariates.imputed_rows
    row_counts = get_row_counts(model.responses)
    descriptions = [f"{name} ({row_counts[rows].sum():,})" for name, rows in imputed_rows.items()]
    text = (
        "Missing covariates are imputed in the model, as missing at random. Persons without a "
        f"value: {format_name_list(descriptions)}."
    )
    row_groups = find_row_groups(model)
    for name, rows in imputed_rows.items():
        observed_sizes = np.bincount(row_groups, model.frequencies * ~rows)
        if labels := [
            populations.group_labels[index] for index in np.where(observed_sizes == 0)[0]
        ]:
            text += (
                f" No person in group {format_name_list(labels)} has {quote_value(name)}, so the "
                "adjusted mean assumes the average of the other groups."
            )
    return text


def _format_weights(model: CompiledModel) -> str:
    if not model.spec.corrects_design_effect:
        return (
            "This run is of format 1, whose intervals do not allow for the design effect of the "
            "sampling weights. Fit the responses again for intervals that do."
        )
    person_count = count_respondents(model).sum()
    effective_size = model.likelihood_weights.sum()
    return (
        f"The sampling weights have a design effect of {person_count / effective_size:.2f}, which "
        f"the intervals allow for: the effective sample size is {effective_size:,.0f}."
    )
