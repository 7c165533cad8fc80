"""Expresses each draw on the scale of all persons, whatever their forms and missing covariates."""

from fastirt.model.compiled import CompiledModel
from fastirt.model.identification.rescaling import rescale_items
from fastirt.utils.arrays import Floats


def pool_residuals(compiled_model: CompiledModel, variables: dict[str, Floats]) -> None:
    """Replace `group_sd` in `variables` by the sd given only the covariates, and restore the unit.

    The samplers' `group_sd` is that of the group's first form, given the nuisance terms. If it
    defines the unit, the draws are rescaled so that the pooled sd defines it instead.
    """
    spec = compiled_model.spec
    latent = compiled_model.latent
    layout = compiled_model.layout
    variables["group_sd"] = latent.pool_residual_sds(variables)
    if layout.populations.reference_sd_index in layout.free.value_indices:
        return
    unit = variables["group_sd"][:, [compiled_model.populations.reference_index]]
    unit /= spec.reference_sd
    origin = (1 - unit) * spec.reference_mean
    rescale_items(compiled_model, variables, origin, unit)
    variables |= latent.rescale_variables(variables, origin, unit)
