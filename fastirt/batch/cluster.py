"""Execution of fits on a Dask cluster. No wait for its scheduler or workers is unlimited."""

import logging
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from typing import Any

from fastirt.batch.executors import Outcomes, Tasks
from fastirt.batch.fit_task import get_version
from fastirt.errors import InputError, RunNotice
from fastirt.utils.formatting import format_name_list
from fastirt.version import VERSION

CONNECT_TIMEOUT_SECONDS = 10.0
RESPONSE_TIMEOUT_SECONDS = 60.0  # includes importing fastirt from a slow file system
WORKER_TIMEOUT_SECONDS = 60.0
POLL_INTERVAL_SECONDS = 1.0
RETRY_ADVICE = "When the cluster is running, repeat the command; it reuses the fits in --out."


def run_on_scheduler[Result](tasks: Tasks[Result], address: str) -> Outcomes[Result]:
    """Run `tasks` on the Dask scheduler at `address`, which retries those of a lost worker.

    If the cluster is unusable before any task has finished, raise `InputError`. After that, the
    error is the outcome of each remaining task, so that the caller keeps the finished ones.
    """
    remaining = dict(tasks)
    with _silence_client_logs(), closing(_connect_client(address)) as client:
        try:
            for name, outcome in _Cluster(client, address).run_tasks(tasks):
                del remaining[name]
                yield name, outcome
        except InputError as error:
            if len(remaining) == len(tasks):
                raise
            yield from dict.fromkeys(remaining, error).items()


class _Cluster:
    """The cluster that the Dask `client` is connected to at `address`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._validated_workers: set[str] = set()
        self._last_worker_time: float | None = None

    def run_tasks[Result](self, tasks: Tasks[Result]) -> Outcomes[Result]:
        self._validate_scheduler()
        if not self._validate_workers():
            # An adaptive cluster starts its workers only when it has tasks.
            warnings.warn(
                f"The Dask scheduler has no workers. Waiting up to {WORKER_TIMEOUT_SECONDS:g} "
                "seconds for one.",
                RunNotice,
                stacklevel=2,
            )
        executor = self._client.get_executor(pure=False)
        pending: dict[Future[Result], str] = {}
        for name, task in tasks.items():
            with self._translate_connection_errors():
                pending[executor.submit(task)] = name
        while pending:
            done, _ = wait(pending, POLL_INTERVAL_SECONDS, FIRST_COMPLETED)
            failed = [future for future in done if future.cancelled() or future.exception()]
            for future in done.difference(failed):
                yield pending.pop(future), future.result()
            if failed or not done:
                self._validate_workers()  # a fault of the cluster explains any number of failures
            for future in failed:
                if future.cancelled() or (error := future.exception()) is None:
                    raise self._build_error(f"the scheduler cancelled the fits. {RETRY_ADVICE}")
                yield pending.pop(future), error

    def _validate_scheduler(self) -> None:
        async def read_version() -> object:
            try:
                return await self._client.run_on_scheduler(get_version)
            except (ImportError, AttributeError) as error:  # no fastirt, or an older one
                return error

        self._validate_versions("scheduler", {self._address: self._await_response(read_version)})

    def _validate_workers(self) -> bool:
        """Check each new worker, and return whether there are any workers."""
        addresses = set(self._await_response(self._client.nthreads))
        if new_addresses := sorted(addresses - self._validated_workers):
            versions = self._await_response(
                lambda: self._client.run(get_version, workers=new_addresses, on_error="return")
            )
            self._validate_versions("worker", versions)
            self._validated_workers.update(new_addresses)
        if addresses or self._last_worker_time is None:
            self._last_worker_time = time.monotonic()
        elif time.monotonic() - self._last_worker_time > WORKER_TIMEOUT_SECONDS:
            raise self._build_error(
                f"the cluster has had no worker for {WORKER_TIMEOUT_SECONDS:g} seconds. Start one "
                f"with `dask worker {self._address}`, and repeat the command."
            )
        return bool(addresses)

    def _validate_versions(self, role: str, versions: Mapping[str, object]) -> None:
        """Each of `versions` is a version or an exception. An `OSError` means a lost worker."""
        faults = {
            address: version
            for address, version in versions.items()
            if version != VERSION and not isinstance(version, OSError)
        }
        if faults:
            fault = next(iter(faults.values()))
            state = (
                f"has fastirt {fault} and not {VERSION}"
                if isinstance(fault, str)
                else f"lacks fastirt {VERSION} ({fault})"
            )
            raise self._build_error(
                f"the {role} at {format_name_list(list(faults))} {state}. Install this "
                "version of fastirt in the environment of the scheduler and of every worker."
            )

    def _await_response(self, request: Callable[[], Awaitable[Any]]) -> Any:
        with self._translate_connection_errors():
            return self._client.sync(request, callback_timeout=RESPONSE_TIMEOUT_SECONDS)

    @contextmanager
    def _translate_connection_errors(self) -> Iterator[None]:
        message = f"the scheduler was lost or does not respond. {RETRY_ADVICE}"
        if self._client.status != "running":
            raise self._build_error(message)
        try:
            yield
        except Exception as error:  # Dask raises several types once its client has closed
            if isinstance(error, OSError) or self._client.status != "running":
                raise self._build_error(message) from None
            raise

    def _build_error(self, message: str) -> InputError:
        return InputError(f"--scheduler {self._address}: {message}")


def _connect_client(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'fastirt[cluster]'.") from None
    create_client: Callable[..., Any] = distributed.Client  # Dask's methods are not annotated.
    try:
        return create_client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: cannot connect to a Dask scheduler ({error})."
        ) from None


@contextmanager
def _silence_client_logs() -> Iterator[None]:
    """Dask's client logs a lost connection with tracebacks, which would bury the one message."""

    def reject_record(record: logging.LogRecord) -> bool:
        return False

    loggers = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched")]
    for logger in loggers:
        logger.addFilter(reject_record)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(reject_record)
