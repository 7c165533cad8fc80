"""Bones: skeletal ages from graded indicators whose parameters are known (Thissen 1986)."""

from collections.abc import Sequence

import numpy as np

from fastirt.analysis.posterior import Posterior, RunTraits
from fastirt.data.responses import Responses
from fastirt.examples.bugs_data import (
    BonesData,
    read_bones_data,
    read_bones_inits,
    read_bundled_bones_inits,
)
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.families import GRM
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.jobs.fixed_items import FixedItemJob, format_score_body
from fastirt.jobs.job import Job
from fastirt.jobs.run_kind import RunKind
from fastirt.options.sampling import SamplingSettings
from fastirt.store.inputs import RunInputs
from fastirt.utils.output_paths import FilePath

THETA_PRIOR_VARIANCE = 1000.0


class BonesJob(FixedItemJob):
    """A `FixedItemJob` whose run file has the kind "bones"."""

    kind_name = "bones"


def create_bones_job(
    data_path: FilePath | None,
    inits_paths: Sequence[FilePath],
    settings: SamplingSettings,
    text_attributes: dict[str, str],
) -> Job:
    """Create the job for the BUGS list at `data_path`, or for the bundled data if that is None.

    `inits_paths` has a list of initial values for each of the first chains. If neither is given,
    the bundled initial values start the first two chains. `settings` and `text_attributes` are as
    for `FixedItemJob`.
    """
    data = read_bones_data(data_path)
    if data_path is None and not inits_paths:
        initial_theta = read_bundled_bones_inits(data)
    else:
        initial_theta = [read_bones_inits(path, data) for path in inits_paths]
    bank = _build_bank(data)
    assert bank.category_labels is not None
    child_count = len(data.category_matrix)
    responses = Responses.from_dense(
        data.category_matrix, np.arange(1, child_count + 1), bank.items, bank.category_labels
    )
    initial_values = np.reshape(initial_theta, (-1, child_count))
    inputs = RunInputs(responses, bank=bank, initial_values=initial_values)
    return BonesJob(inputs, settings, text_attributes)


def _build_bank(data: BonesData) -> Bank:
    item_count = len(data.slope)
    families = (GRM,) * item_count
    parameter_index = ItemParameterIndex(families, data.category_counts)
    intercept = -data.slope[parameter_index.threshold_item_indices] * data.thresholds
    point = BankParameters(
        slope=data.slope[None],
        intercept=intercept[None],
        guessing=np.zeros((1, item_count)),
        mean=np.zeros(1),
        sd=np.sqrt([THETA_PRIOR_VARIANCE]),
    )
    return Bank(
        items=_build_number_labels(item_count),
        families=families,
        category_counts=data.category_counts,
        category_labels=tuple(map(_build_number_labels, data.category_counts.tolist())),
        point=point,
    )


def _build_number_labels(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, count + 1)))


def format_bones_title(posterior: Posterior) -> str:
    """Return the numbers of children and indicators in `posterior` as one line."""
    run_file = posterior.run_file
    return (
        f"Bones: skeletal age in years of {run_file.person_count:,} children, from "
        f"{len(run_file.item_names):,} indicators"
    )


BONES_KIND = RunKind(
    name=BonesJob.kind_name,
    job_factory=BonesJob,
    traits=RunTraits(
        title="Bones: skeletal age",
        theta_label="Age in years",
        scores_heading="Ages",
        theta_description="child's skeletal age",
        response_name="grade",
        category_name="grade",
        item_score_name="grade",
    ),
    format_title=format_bones_title,
    format_body=format_score_body,
)
