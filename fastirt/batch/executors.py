"""Execution of independent tasks on local processes or the caller's executor."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, as_completed

type Tasks[Result] = Mapping[str, Callable[[], Result]]
# Each task's name with its result or exception, in order of completion.
type Outcomes[Result] = Generator[tuple[str, Result | BaseException]]

PARENT_POLL_INTERVAL_SECONDS = 0.5


def run_sequentially[Result](tasks: Tasks[Result]) -> Outcomes[Result]:
    """Run `tasks` in order in this process."""
    for name, task in tasks.items():
        outcome: Result | Exception
        try:
            outcome = task()
        except Exception as error:
            outcome = error
        yield name, outcome


def run_on_executor[Result](tasks: Tasks[Result], executor: Executor) -> Outcomes[Result]:
    """Run `tasks` on `executor`. Closing the generator cancels the pending ones."""
    pending: dict[Future[Result], str] = {}
    try:
        yield from _gather_outcomes(tasks, executor, pending)
    finally:
        for future in pending:
            future.cancel()


def can_start_processes() -> bool:
    """Return whether this process may have children; a worker of `multiprocessing.Pool` may not."""
    from multiprocessing import current_process

    return not current_process().daemon


def run_on_processes[Result](tasks: Tasks[Result], process_count: int) -> Outcomes[Result]:
    """Run `tasks` on `process_count` local processes.

    A process that crashes breaks its whole pool. The tasks that were running are then retried in
    separate pools, so that only the task that caused the crash fails.
    """
    remaining = dict(tasks)
    while remaining:
        for name, outcome in _run_on_pool(dict(remaining), process_count):
            if not isinstance(outcome, BrokenExecutor):
                del remaining[name]
                yield name, outcome
        for name in list(remaining)[:process_count]:
            yield from _run_on_pool({name: remaining.pop(name)}, 1)


def _run_on_pool[Result](tasks: Tasks[Result], process_count: int) -> Outcomes[Result]:
    # The standard pool would either fork, or import the user's script again in every process.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        process_count,
        initializer=_initialize_worker,
        initargs=[os.getpid()],
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    pending: dict[Future[Result], str] = {}
    try:
        yield from _gather_outcomes(tasks, pool, pending)
    finally:
        pool.shutdown(kill_workers=bool(pending))


def _gather_outcomes[Result](
    tasks: Tasks[Result], executor: Executor, pending: dict[Future[Result], str]
) -> Outcomes[Result]:
    """Submit `tasks` to `executor`, and keep the unfinished ones in `pending`."""
    for name, task in tasks.items():
        try:
            pending[executor.submit(task)] = name
        except BrokenExecutor as error:
            yield name, error
    for future in as_completed(pending):
        failure = CancelledError() if future.cancelled() else future.exception()
        yield pending.pop(future), future.result() if failure is None else failure


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the process `parent_pid` handles, and exit when that process does."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_INTERVAL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_when_orphaned, daemon=True).start()
