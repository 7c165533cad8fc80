"""All checks of model fit, computed from the same draws of the residuals."""

from typing import NamedTuple

from fastirt.analysis.model_fit.dimensionality import DimensionalityCheck
from fastirt.analysis.model_fit.item_fit import ItemFitCheck
from fastirt.analysis.model_fit.local_dependence import LocalDependenceCheck
from fastirt.analysis.model_fit.pattern_fit import PatternFit, compute_pattern_fit
from fastirt.analysis.model_fit.person_fit import PersonFitCheck
from fastirt.analysis.model_fit.residuals import ResidualSampler
from fastirt.analysis.posterior import Posterior
from fastirt.table.table import Table
from fastirt.utils.threads import ParallelMap


class FitAssessment(NamedTuple):
    """The results of all checks. The first three tables are identical to the exported ones."""

    item_fit: Table
    person_fit: Table
    local_dependence: Table
    empirical_curves: Table  # mean observed and expected item scores, by item and theta bin
    is_unidimensional: bool | None  # None if the check is inconclusive
    dimensionality_message: str
    pattern_fit: PatternFit | None  # None if the test is too long or has missing responses


def assess_model_fit(posterior: Posterior, parallel_map: ParallelMap = map) -> FitAssessment:
    """Run every check of model fit on `posterior`."""
    sampler = ResidualSampler(posterior)
    item_check = ItemFitCheck(sampler)
    person_check = PersonFitCheck(sampler)
    dependence_check = LocalDependenceCheck(sampler, parallel_map)
    dimensionality_check = DimensionalityCheck(sampler)
    item_statistics, person_statistics, pair_statistics, contrast_statistics = (
        sampler.average_statistics(
            [item_check, person_check, dependence_check, dimensionality_check], parallel_map
        )
    )
    dimensionality = dimensionality_check.interpret_statistics(*contrast_statistics)
    return FitAssessment(
        item_fit=item_check.build_table(*item_statistics),
        person_fit=person_check.build_table(*person_statistics),
        local_dependence=dependence_check.build_table(*pair_statistics),
        empirical_curves=item_check.build_empirical_curves(item_statistics[0]),
        is_unidimensional=dimensionality.is_unidimensional,
        dimensionality_message=dimensionality.message,
        pattern_fit=compute_pattern_fit(posterior),
    )
