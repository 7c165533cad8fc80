"""The read-only data that the chains and transitions of a run share."""

from functools import cached_property

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.sampling.equivalence_classes import (
    EquivalenceClasses,
    build_equivalence_classes,
    find_representative_rows,
)
from fastirt.utils.arrays import Indices


class SamplerContext:
    """A `compiled_model` and its persons. `records_theta` is whether every draw includes theta."""

    def __init__(self, compiled_model: CompiledModel, records_theta: bool) -> None:
        self.compiled_model = compiled_model
        self.records_theta = records_theta

    @cached_property
    def class_representatives(self) -> Indices:
        """For each row, the first row with the same conditional distribution of theta."""
        return find_representative_rows(self.compiled_model)

    @cached_property
    def theta_rows(self) -> Indices:
        """The row of each of a chain's thetas. A row has one for each person in the likelihood."""
        frequency_weights = self.compiled_model.responses.frequency_weights
        person_counts = 1 if frequency_weights is None else frequency_weights
        repeat_counts = np.where(self.compiled_model.frequencies > 0, person_counts, 0)
        return np.repeat(np.arange(len(repeat_counts)), repeat_counts)

    @cached_property
    def theta_classes(self) -> EquivalenceClasses:
        """The equivalence classes of `theta_rows`."""
        return build_equivalence_classes(
            self.compiled_model, self.class_representatives, self.theta_rows
        )
