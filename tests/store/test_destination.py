"""Output paths: overwriting, locking, and failures of the file system."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastirt
from fastirt import InputError
from tests.store.support import (
    call_once_while_sampling,
    list_file_names,
    raise_interrupt,
    requires_posix,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
BONES_COMMAND = "bones --iter 30"


def test_nothing_is_overwritten_without_force(run_command):
    run_command(BONES_COMMAND)
    original_bytes = Path("bones.h5").read_bytes()
    Path("bones-2.h5.partial").touch()
    run_command(BONES_COMMAND)
    assert "--force" in run_command(f"{BONES_COMMAND} --out bones.h5", status=2).stderr
    message = run_command(f"{BONES_COMMAND} --out bones-2.h5", status=2).stderr
    assert "fastirt resume bones-2.h5" in message
    assert list_file_names() == ["bones-2.h5.partial", "bones-3.h5", "bones.h5"]
    assert Path("bones.h5").read_bytes() == original_bytes


def test_force_removes_the_files_of_a_killed_run(run_command):
    for suffix in ("partial", "partial-copy", "lock"):
        Path(f"bones.h5.{suffix}").write_text("stale")
    run_command(f"{BONES_COMMAND} --force")
    assert list_file_names() == ["bones.h5"]


def test_force_preserves_the_old_file_until_the_new_one_is_finished(run_path):
    original_bytes = run_path.read_bytes()
    progress = call_once_while_sampling(raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fastirt.bones(iter=30, out=run_path, force=True, progress=progress)
    assert run_path.read_bytes() == original_bytes
    assert fastirt.resume(run_path).attrs["kind"] == "bones"


def test_a_file_created_during_the_run_is_not_replaced(tmp_path):
    path = tmp_path / "run.h5"
    progress = call_once_while_sampling(lambda: path.write_text("unrelated"))
    with pytest.raises(InputError, match=r"was created after the run began.*fastirt resume"):
        fastirt.bones(iter=30, out=path, progress=progress)
    with pytest.raises(InputError, match="was created after the run began"):
        fastirt.resume(f"{path}.partial")
    assert path.rename(tmp_path / "unrelated").read_text() == "unrelated"
    assert fastirt.resume(path).file.is_finished


def disable_flock(monkeypatch, error_number):
    def raise_error(descriptor, operation):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr("fcntl.flock", raise_error)


@pytest.mark.parametrize(
    "flock_error",
    [None, *(pytest.param(name, marks=requires_posix) for name in ("ENOLCK", "ENOSYS", "ENOTSUP"))],
)
def test_concurrent_runs_cannot_share_an_output_path(flock_error, run_command, monkeypatch):
    if flock_error:
        disable_flock(monkeypatch, getattr(errno, flock_error))

    def start_competing_runs():
        for command in (
            f"{BONES_COMMAND} --out bones.h5 --force",
            f"{BONES_COMMAND} --force",
            "resume bones.h5",
        ):
            assert "Another run" in run_command(command, status=2).stderr
        run_command(BONES_COMMAND)

    progress = call_once_while_sampling(start_competing_runs)
    run = fastirt.bones(iter=30, seed=7, out="bones.h5", progress=progress)
    assert list_file_names() == ["bones-2.h5", "bones.h5"]
    np.testing.assert_array_equal(
        run.posterior["theta"], fastirt.bones(iter=30, seed=7).posterior["theta"]
    )


@requires_posix
def test_without_locks_a_stale_lock_file_is_named_and_preserved(run_command, monkeypatch):
    disable_flock(monkeypatch, errno.ENOLCK)
    Path("bones.h5.lock").touch()
    message = run_command(f"{BONES_COMMAND} --force", status=2).stderr
    assert "If no other run is active, delete bones.h5.lock." in message
    assert list_file_names() == ["bones.h5.lock"]
    Path("bones.h5.lock").unlink()
    run_command(f"{BONES_COMMAND} --force")
    run_command("resume bones.h5 --iter 40")
    assert list_file_names() == ["bones.h5"]


@requires_posix
def test_another_flock_error_is_reported(run_command, monkeypatch):
    disable_flock(monkeypatch, errno.EIO)
    message = run_command(BONES_COMMAND, status=2).stderr
    assert f"bones.h5 cannot be written: {os.strerror(errno.EIO)}" in message


@requires_posix
def test_resume_preserves_a_symlink_and_the_file_mode(run_path):
    link_path = run_path.with_name("link.h5")
    link_path.symlink_to(run_path)
    run_path.chmod(0o600)
    fastirt.resume(link_path, iter=40).close()
    assert link_path.is_symlink()
    assert fastirt.load(run_path).file.draw_count == 40
    assert run_path.stat().st_mode & 0o777 == 0o600


@requires_posix
@pytest.mark.parametrize(
    ("output_path", "expected_message"),
    [
        ("absent/run.h5", "no directory"),
        (".", "is a directory"),
        ("pipe", "pipe or a device"),
        ("run.partial", "unfinished"),
        ("x" * 300, "too long"),
        ("x" * 248, "too long"),
    ],
)
def test_an_invalid_output_path_is_rejected(output_path, expected_message, run_command):
    os.mkfifo("pipe")
    result = run_command(f"{BONES_COMMAND} --force --out", output_path, status=2)
    assert expected_message in result.stderr
    assert list_file_names() == ["pipe"]


def set_free_disk_space(monkeypatch, free_bytes):
    usage = shutil.disk_usage(".")._replace(free=free_bytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)


def test_a_full_disk_is_reported_before_sampling(tmp_path, monkeypatch):
    set_free_disk_space(monkeypatch, 10**6)
    with pytest.raises(InputError, match=r"needs 3\d\.\d MB, and the disk has 1.0 MB free"):
        fastirt.lsat(out=tmp_path / "run.h5", progress=lambda *_: pytest.fail("sampling started"))
    assert list_file_names(tmp_path) == []


def test_a_disk_that_fills_during_sampling_loses_no_draws(data_path, tmp_path, monkeypatch):
    options = {"seed": 1, "ess": 50, "keep_theta": 0}
    path = tmp_path / "run.h5"
    with monkeypatch.context() as patch:
        progress = call_once_while_sampling(lambda: set_free_disk_space(patch, 0))
        with pytest.raises(InputError, match=r"free.*fastirt resume"):
            fastirt.fit(data_path, out=path, progress=progress, **options)
    np.testing.assert_array_equal(
        fastirt.resume(path).posterior["slope"],
        fastirt.fit(data_path, **options).posterior["slope"],
    )


@requires_posix
def test_a_failed_write_is_reported(tmp_path):
    """A file size limit, like a quota, is not visible in the free space."""
    import resource

    process = subprocess.run(
        [sys.executable, "-m", "fastirt", "bones"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert process.stderr == "Error: bones.h5 cannot be written: File too large.\n"
    assert (process.returncode, list_file_names(tmp_path)) == (2, [])


def test_a_run_in_memory_does_not_import_filelock():
    code = "import sys, fastirt; fastirt.bones(iter=30); sys.exit('filelock' in sys.modules)"
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)
