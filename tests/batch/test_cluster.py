"""`--scheduler`, on a real Dask cluster that listens on loopback only."""

import logging
import os
import re
import signal
import socket
import subprocess
import sys

import pytest

import fastirt
from fastirt.batch import cluster
from tests.batch.study_data import FIT_COMMAND, SHORT_RUN, write_study_data
from tests.support.interruption import find_differing_datasets

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
def test_study_completes_when_a_worker_is_killed(tmp_path):
    labels = "abcdefghij"
    completed_counts_at_kill = []
    data_path = write_study_data(labels, tmp_path / "data.csv")
    options = SHORT_RUN | {"each": "site", "seed": 1}
    fastirt.fit(data_path, out=tmp_path / "local", **options)
    local_cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )

    def kill_busy_worker(stage, completed_count, planned_count):
        workers = local_cluster.scheduler.workers
        busy_addresses = {address for address, worker in workers.items() if worker.processing}
        for nanny in local_cluster.workers.values():
            if not completed_counts_at_kill and nanny.worker_address in busy_addresses:
                os.kill(nanny.pid, signal.SIGKILL)
                completed_counts_at_kill.append(completed_count)

    with local_cluster:
        study = fastirt.fit(
            data_path,
            out=tmp_path / "dask",
            scheduler=local_cluster.scheduler_address,
            progress=kill_busy_worker,
            **options,
        )
    assert completed_counts_at_kill[0] < len(labels)
    assert list(study.runs) == list(labels)
    for name in (f"{label}.h5" for label in labels):
        assert find_differing_datasets(tmp_path / "local" / name, tmp_path / "dask" / name) == []


def test_unreachable_scheduler_is_reported(run_command, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.1)
    write_study_data("a")
    with socket.socket() as reserved_socket:  # Bound, so that no other process listens there.
        reserved_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"
        message = run_command(f"{FIT_COMMAND} --scheduler {address}", status=2).stderr
    assert "cannot connect to a Dask scheduler" in message


@pytest.fixture
def start_dask_process(tmp_path):
    """Return a function that starts a "scheduler" or "worker" on loopback, and its address."""
    processes = []
    blocking_directory = tmp_path / "without_fastirt"
    blocking_directory.mkdir()
    (blocking_directory / "sitecustomize.py").write_text(
        "import sys\nsys.modules['fastirt'] = None\n"
    )

    def start_process(role, *arguments, has_fastirt=True):
        process = subprocess.Popen(
            [
                *(sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments),
                *("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
                *(("--port", "0") if role == "scheduler" else ("--no-nanny", "--nthreads", "1")),
            ],
            cwd=tmp_path,
            env=os.environ | ({} if has_fastirt else {"PYTHONPATH": str(blocking_directory)}),
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        for line in process.stderr:
            if match := re.search(r"(?:Scheduler at|Registered to):\s+(\S+)", line):
                return process, match[1]
        pytest.fail(f"The {role} did not start.")

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()


def test_scheduler_without_fastirt_is_reported(start_dask_process, run_command):
    write_study_data("a")
    _, address = start_dask_process("scheduler", has_fastirt=False)
    message = run_command(f"{FIT_COMMAND} --scheduler {address}", status=2).stderr
    assert f"the scheduler at {address} lacks fastirt" in message


def test_missing_and_unusable_workers_are_reported(start_dask_process, run_command, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "POLL_INTERVAL_SECONDS", 0.1)
    write_study_data("a")
    _, address = start_dask_process("scheduler")
    command = f"{FIT_COMMAND} --scheduler {address}"
    notice, error = run_command(command, status=2).stderr.splitlines()
    assert "no workers. Waiting up to 0.1 seconds" in notice
    assert f"Start one with `dask worker {address}`" in error
    start_dask_process("worker", address, has_fastirt=False)
    assert re.search("the worker at .* lacks fastirt", run_command(command, status=2).stderr)


def test_a_lost_scheduler_leaves_the_finished_fits(
    start_dask_process, run_command, monkeypatch, caplog
):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 2)
    labels = "abcdefghijklmnop"
    write_study_data(labels)
    scheduler, address = start_dask_process("scheduler")
    start_dask_process("worker", address)
    logging.getLogger("distributed").addHandler(caplog.handler)  # it does not propagate
    try:
        study = fastirt.fit(
            "data.csv",
            each="site",
            out="study",
            scheduler=address,
            progress=lambda *_: scheduler.kill(),
            **SHORT_RUN,
        )
    finally:
        logging.getLogger("distributed").removeHandler(caplog.handler)
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
    assert 0 < len(study.runs) < len(labels)
    assert str(study).count("the scheduler was lost") == 1
    assert "Converged" not in str(study)
    result = run_command(f"{FIT_COMMAND} --out study")
    assert f"already contains {len(study.runs)} of the 16 fits" in result.stderr
