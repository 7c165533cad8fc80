"""Declaration of a compiled model's values, free parameters and priors."""

from dataclasses import replace

import numpy as np

from fastirt.items.bank import BankParameters
from fastirt.model.compiled import CompiledModel
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.measurement.anchors import (
    add_anchor_posterior,
    add_bank_items,
    add_drift,
    insert_anchors,
)
from fastirt.model.measurement.hierarchy import summarize_evidence
from fastirt.model.measurement.initial_values import estimate_initial_items
from fastirt.model.measurement.intercept_priors import add_intercept_prior, link_respondent_means
from fastirt.model.measurement.item_parameters import (
    ItemLayout,
    ItemParameterDeclarer,
    reserve_item_values,
)
from fastirt.model.measurement.item_priors import add_guessing_prior, add_slope_prior
from fastirt.model.parameter_layout import ParameterLayout
from fastirt.utils.arrays import Indices

# Items whose locations have smaller standard errors hardly depend on their priors' hyperparameters.
MAX_DECOUPLED_LOCATION_SD = 0.12


def compile_layout(model: CompiledModel) -> ParameterLayout:
    """Return the layout of the items, the latent distribution and the DIF shifts of `model`."""
    spec = model.spec
    builder = ParameterLayoutBuilder()
    new_items = np.delete(np.arange(model.item_count), model.anchor_indices)
    item_layout, respondent_mean_indices = _add_item_parameters(model, builder, new_items)
    model.latent.add_parameters(builder)
    if spec.dif:
        from fastirt.model.measurement.dif_shifts import add_dif_shifts

        add_dif_shifts(
            builder,
            item_layout,
            new_items,
            spec,
            reference_index=model.populations.reference_index,
            response_counts=model.response_counts_by_group,
        )
    population_values = model.latent.add_population_means(builder)
    link_respondent_means(builder, model, new_items, respondent_mean_indices, population_values)
    layout = builder.build_layout(population_values)
    # A shift of theta can be compensated only if no intercept is constant, and a change of its
    # unit only if no slope is.
    is_variable = np.zeros(len(layout.constants), dtype=bool)
    is_variable[layout.find_dependencies()[1]] = True
    gibbs = replace(
        layout.gibbs,
        allows_shift=bool(is_variable[item_layout.intercept_indices].all()),
        allows_scale=bool(is_variable[item_layout.slope_indices].all()),
    )
    return replace(layout, gibbs=gibbs)


def _add_item_parameters(
    model: CompiledModel, builder: ParameterLayoutBuilder, new_items: Indices
) -> tuple[ItemLayout, Indices]:
    """Declare the reference group's items. `new_items` are those that are not anchors.

    Return their layout, and the value indices that `add_intercept_prior` returned.
    """
    spec = model.spec
    initial_parameters, intercept_sds = estimate_initial_items(
        model.untiled_parameter_index,
        model.pooled_category_frequencies,
        spec,
        loadings=model.principal_component.loadings if spec.signed else None,
    )
    item_layout = reserve_item_values(
        builder,
        model.untiled_parameter_index,
        model.parameter_index,
        reference_index=model.populations.reference_index if spec.dif else 0,
        intercept_sds=intercept_sds,
    )
    if spec.anchors is not None:
        initial_parameters = insert_anchors(
            initial_parameters, spec.anchors.point, item_layout, model.anchor_indices
        )
    item_layout.set_constants(builder, initial_parameters)
    independent_items = add_bank_items(
        builder, item_layout, model.anchor_indices, new_items, spec, initial_parameters
    )
    declarer = ItemParameterDeclarer(builder, item_layout, initial_parameters, spec.signed)
    free_slope_indices = declarer.declare_items(independent_items)
    respondent_mean_indices = _add_item_priors(
        model,
        builder,
        item_layout,
        new_items,
        free_slope_indices=free_slope_indices,
        initial_parameters=initial_parameters,
    )
    if not spec.follows_bank:  # the order of the parameters in runs of format 1
        add_anchor_posterior(builder, item_layout, model.anchor_indices, spec, initial_parameters)
    if model.with_drift and spec.anchors is not None:
        add_drift(builder, item_layout, model.anchor_indices, spec.anchors)
    return item_layout, respondent_mean_indices


def _add_item_priors(
    model: CompiledModel,
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    *,
    free_slope_indices: Indices,
    initial_parameters: BankParameters,
) -> Indices:
    """Add the priors of `items`, and return the value indices of their respondents' means."""
    spec = model.spec
    if spec.prior_version == 1:
        from fastirt.model.measurement.format_1_priors import add_format_1_priors

        add_format_1_priors(
            builder,
            item_layout,
            items,
            spec,
            free_slope_indices=free_slope_indices,
            initial_parameters=initial_parameters,
        )
    if spec.prior_version == 1 or not len(items):
        return np.empty(0, dtype=np.intp)
    response_counts = model.response_counts_by_group.sum(axis=0)
    evidence = summarize_evidence(item_layout.location_sds[items], response_counts[items])
    guessing_items = items[item_layout.index.has_guessing[items]]
    add_guessing_prior(builder, item_layout.log_guessing_indices[guessing_items], spec)
    first_hyperparameter_index = len(builder.constants)
    add_slope_prior(builder, free_slope_indices, spec, evidence)
    respondent_mean_indices = add_intercept_prior(
        builder, item_layout, items, spec, evidence=evidence, initial_parameters=initial_parameters
    )
    if evidence.location_sd < MAX_DECOUPLED_LOCATION_SD and not spec.pool_items:
        builder.mark_decoupled(first_hyperparameter_index)
    return respondent_mean_indices
