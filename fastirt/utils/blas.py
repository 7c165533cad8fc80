"""Restriction of BLAS to one thread: its rounding depends on its thread count."""

import os
from contextlib import AbstractContextManager, nullcontext

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"), "1"
)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context in which BLAS uses one thread."""
    # The command line sets these before NumPy loads, which saves a scan of the loaded libraries.
    if SINGLE_THREAD_ENVIRONMENT.items() <= os.environ.items():
        return nullcontext()
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limits
