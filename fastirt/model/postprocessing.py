"""Conversion of a chain's values to the identified variables that a run file stores."""

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.model.identification.rescaling import (
    requires_sign_alignment,
    requires_standardization,
    rescale_draws,
)
from fastirt.utils.arrays import Array, Floats, Indices, compute_offsets


class DrawPostprocessor:
    """Splits the values of `compiled_model` into named variables on an identified scale.

    Attributes
    ----------
    value_indices : ndarray
        The values that a sampler has to record, in the order that `extract_variables` expects.
    is_standardized : bool
        Whether each draw is rescaled by the moments of its thetas, which then have to be recorded.
    """

    def __init__(self, compiled_model: CompiledModel) -> None:
        self.compiled_model = compiled_model
        variable_indices = compiled_model.layout.variable_indices
        self.value_indices: Indices = np.concatenate(list(variable_indices.values()))
        variable_sizes = np.array([len(indices) for indices in variable_indices.values()])
        self._split_indices = compute_offsets(variable_sizes)[1:-1]
        self.is_standardized = requires_standardization(compiled_model)
        self._is_rescaled = self.is_standardized or requires_sign_alignment(compiled_model.spec)
        self._dif_centering = None
        if compiled_model.spec.dif:
            from fastirt.model.identification.dif_centering import DifCentering, validate_dif_design

            validate_dif_design(compiled_model)
            if not len(compiled_model.anchor_indices):
                self._dif_centering = DifCentering(compiled_model)

    def extract_variables(
        self, values: Floats, theta: Array | None, theta_rows: Indices
    ) -> dict[str, Floats]:
        """Return the variables by name, each with shape (draw, parameter).

        Parameters
        ----------
        values : ndarray of shape (draw, len(value_indices))
            The recorded values. They may be modified.
        theta : ndarray of shape (draw, len(theta_rows)), or None
            Required if `is_standardized`.
        theta_rows : ndarray
            The row of the responses that each column of `theta` belongs to.
        """
        names = self.compiled_model.layout.variable_indices
        variables = dict(zip(names, np.split(values, self._split_indices, axis=1), strict=True))
        if self._is_rescaled:
            rescale_draws(self.compiled_model, variables, theta, theta_rows)
        if self.compiled_model.populations.nuisance_names:
            from fastirt.model.identification.residual_pooling import pool_residuals

            pool_residuals(self.compiled_model, variables)
        if self._dif_centering is not None:  # DIF shifts are logits, which rescaling preserves
            variables["group_mean"], variables["dif"] = self._dif_centering.center_shifts(
                variables["slope"], variables["group_mean"], variables["dif"]
            )
        index = self.compiled_model.untiled_parameter_index
        log_guessing = variables.pop("log_guessing")
        if index.has_guessing.any():
            variables["guessing"] = np.exp(log_guessing) * index.has_guessing
        threshold_slopes = variables["slope"][:, index.threshold_item_indices]
        variables["difficulty"] = -variables["intercept"] / threshold_slopes
        return variables
