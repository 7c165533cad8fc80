"""A run file is closed and synced before it takes its name, and readable while it is written."""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import fastirt
from fastirt.jobs import runner
from tests.store.support import SHORT_RUN, requires_posix

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")

LIVE_READING_SCRIPT = """
import subprocess, sys, fastirt

def read_live_run(stage, completed_count, planned_count):
    if stage == "sampling":
        code = "import fastirt; print(fastirt.load('run.h5').posterior['slope'].shape)"
        subprocess.run([sys.executable, "-c", code], check=True)

fastirt.fit(sys.argv[1], out="run.h5", iter=30, burn=20, chains=2, seed=1, progress=read_live_run)
"""


@pytest.fixture
def file_events(monkeypatch):
    """Record each sync and rename with its inode. Renaming an open HDF5 file fails the test."""
    events = []
    replace_file = os.replace
    sync_descriptor = os.fsync

    def record_rename(source, target):
        open_files = h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)
        open_names = {os.fsdecode(identifier.name) for identifier in open_files}
        assert open_names.isdisjoint({str(source), str(target)})
        events.append((Path(target).name, os.stat(source).st_ino))
        replace_file(source, target)

    def record_sync(descriptor):
        events.append(("sync", os.fstat(descriptor).st_ino))
        sync_descriptor(descriptor)

    monkeypatch.setattr(os, "replace", record_rename)
    monkeypatch.setattr(os, "fsync", record_sync)
    return events


def list_expected_final_events(path):
    inode = path.stat().st_ino
    return [("sync", inode), (path.name, inode), ("sync", path.parent.stat().st_ino)]


@requires_posix
def test_a_growing_run_is_closed_and_synced_before_it_is_renamed(
    data_path, tmp_path, file_events, monkeypatch
):
    monkeypatch.setattr(runner, "MIN_CAPACITY_BYTES", 0)
    path = tmp_path / "run.h5"
    fastirt.fit(data_path, out=path, **SHORT_RUN | {"iter": None, "ess": 1000}).close()
    assert file_events[-3:] == list_expected_final_events(path)
    renames = [index for index, (name, _) in enumerate(file_events) if name == "run.h5.partial"]
    assert len(renames) >= 3
    for index in renames[1:]:  # the first file has no draws to lose
        assert file_events[index - 1] == ("sync", file_events[index][1])


@requires_posix
@pytest.mark.parametrize("has_valid_state", [True, False])
@pytest.mark.filterwarnings("ignore::fastirt.RunNotice")
def test_an_extended_run_is_closed_before_it_is_replaced(has_valid_state, run_path, file_events):
    if not has_valid_state:
        with h5py.File(run_path, "r+") as file:
            file["sampler/state"][...] = 0
    fastirt.resume(run_path, iter=40).close()
    assert file_events[-3:] == list_expected_final_events(run_path)


def test_a_live_run_is_readable_when_hdf5_is_forced_to_lock(data_path, tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", LIVE_READING_SCRIPT, data_path],
        cwd=tmp_path,
        env=os.environ | {"HDF5_USE_FILE_LOCKING": "TRUE"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines()[-1] == "(2, 30, 5)"
