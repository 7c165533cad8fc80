"""The registry of run kinds, keyed by the `kind` attribute of a run file.

Each loader imports its module on first use, so that opening a run imports only its own kind.
"""

from collections.abc import Callable

from fastirt.jobs.run_kind import RunKind
from fastirt.store.reader import RunFile


def _load_lsat_kind() -> RunKind:
    from fastirt.examples.lsat import LSAT_KIND

    return LSAT_KIND


def _load_bones_kind() -> RunKind:
    from fastirt.examples.bones import BONES_KIND

    return BONES_KIND


def _load_score_kind() -> RunKind:
    from fastirt.jobs.fixed_items import SCORE_KIND

    return SCORE_KIND


def _load_fit_kind() -> RunKind:
    from fastirt.jobs.calibration_kind import FIT_KIND

    return FIT_KIND


RUN_KIND_LOADERS: dict[str, Callable[[], RunKind]] = {
    "lsat": _load_lsat_kind,
    "bones": _load_bones_kind,
    "score": _load_score_kind,
    "fit": _load_fit_kind,
}


def get_run_kind(run_file: RunFile) -> RunKind:
    """Return the kind of `run_file`, raising `InputError` if it is not registered."""
    run_file.validate_kind(RUN_KIND_LOADERS)
    return RUN_KIND_LOADERS[run_file.kind]()
