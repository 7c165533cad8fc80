"""The thread pool. Results never depend on the thread count."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fastirt.errors import InputError
from fastirt.utils.blas import limit_blas_threads

# An order-preserving mapping function: a thread pool's `map`, or the built-in one.
type ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def count_available_cores() -> int:
    """Return the number of logical CPUs that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def create_thread_pool(threads: int | None = None) -> Iterator[ParallelMap]:
    """Yield the `map` of a pool of `threads` threads, by default one for each available core.

    BLAS is limited to one thread meanwhile.
    """
    if threads is not None and threads < 1:
        raise InputError(f"--threads is {threads}; it must be at least 1.")
    thread_count = threads or count_available_cores()
    with limit_blas_threads():
        if thread_count == 1:  # A single worker would only add a handoff to every task.
            yield map
            return
        from concurrent.futures import ThreadPoolExecutor

        executor = ThreadPoolExecutor(thread_count)
        try:
            yield executor.map
        finally:
            executor.shutdown(cancel_futures=True)
