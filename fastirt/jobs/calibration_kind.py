"""The `RunKind` of `fit`. It is separate from its job so that reading a run imports no sampler."""

from fastirt.analysis.posterior import RunTraits
from fastirt.jobs.job import Job
from fastirt.jobs.run_kind import RunKind
from fastirt.options.sampling import SamplingSettings
from fastirt.report.fit_summary import format_fit_body, format_fit_title
from fastirt.store.inputs import RunInputs


def _create_calibration_job(
    inputs: RunInputs, settings: SamplingSettings, text_attributes: dict[str, str]
) -> Job:
    from fastirt.jobs.calibration import CalibrationJob

    return CalibrationJob(inputs, settings, text_attributes)


FIT_KIND = RunKind(
    name="fit",
    job_factory=_create_calibration_job,
    traits=RunTraits(has_model_options=True),
    format_title=format_fit_title,
    format_body=format_fit_body,
    item_variable_names=("slope", "guessing"),
    threshold_variable_names=("intercept",),
)
