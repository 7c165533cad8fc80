"""One fit of a study, as a picklable task."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.jobs.fit_request import FitRequest
from fastirt.jobs.runner import run_job
from fastirt.results.run import Run
from fastirt.results.study import FitSummary
from fastirt.store.study_directory import FitIdentity
from fastirt.utils.records import define_record
from fastirt.version import VERSION

SEED_BIT_COUNT = 53  # The seed is exactly representable as a double.


class FitResult(NamedTuple):
    """The contents of a fit's run file, its summary, and the messages about its data."""

    file_image: bytes
    summary: FitSummary
    messages: list[str]


@define_record
class FitTask:
    """The fit of `responses`, callable in any process. It reads and writes no file."""

    responses: Responses
    request: FitRequest
    identity: FitIdentity
    thread_count: int
    client_version: str = VERSION

    def __call__(self) -> FitResult:
        if self.client_version != VERSION:
            raise InputError(
                f"A worker has fastirt {VERSION}; install version {self.client_version} on it."
            )
        seed = derive_fit_seed(self.identity.seed, self.identity.label)
        request = replace(self.request, settings=self.request.settings.with_seed(seed))
        messages: list[str] = []
        job = request.create_job(self.responses, messages.extend, fit_identity=self.identity)
        with Run(run_job(job, thread_count=self.thread_count), job.compiled_model) as run:
            return FitResult(run.file.get_image(), FitSummary.from_run(run), messages)


def get_version() -> str:
    """Return this process's version. Unpickling the function imports all that a fit needs."""
    return VERSION


def derive_fit_seed(study_seed: int, label: str) -> int:
    """Return the seed of the fit `label`, which depends only on the label and `study_seed`."""
    digest = hashlib.sha256(f"{study_seed}:{label}".encode()).digest()
    return int.from_bytes(digest[:8]) >> (64 - SEED_BIT_COUNT)
