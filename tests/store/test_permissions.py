"""Outputs have no wider permissions than their inputs."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import fastirt
from fastirt.utils.permissions import PermissionLimit
from tests.batch.study_data import FIT_COMMAND, write_study_data
from tests.store.support import SHORT_RUN, call_once_while_sampling, requires_posix

pytestmark = [requires_posix, pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")]


@pytest.fixture(autouse=True)
def default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize(
    ("input_mode", "expected_mode"), [(0o600, 0o600), (0o440, 0o640), (0o666, 0o644)]
)
def test_a_run_and_its_exports_follow_the_data(input_mode, expected_mode, data_path, run_command):
    shutil.copy(data_path, "data.csv")
    os.chmod("data.csv", input_mode)
    Path("persons.csv").touch()  # a wider file that is replaced
    partial_modes = []
    progress = call_once_while_sampling(lambda: partial_modes.append(get_mode("run.h5.partial")))
    fastirt.fit("data.csv", out="run.h5", progress=progress, **SHORT_RUN).close()
    run_command("resume run.h5 --iter 40")
    run_command("export run.h5 persons --out persons.csv --force")
    run_command("export run.h5 bank --out bank.h5")
    run_command("score data.csv --bank bank.h5 --out scores.csv")
    run_command("score data.csv --bank bank.h5 --out scores.h5 --iter 10")
    memory_run = fastirt.fit("data.csv", **SHORT_RUN)
    memory_run.table("persons").to_csv("memory.csv")
    memory_run.summary().to_csv("summary.csv")
    fastirt.pool(memory_run).to_csv("pooled.csv")
    modes = {path.name: get_mode(path) for path in Path().iterdir() if path.name != "data.csv"}
    assert len(modes) == 8
    assert modes == dict.fromkeys(modes, expected_mode)
    assert partial_modes == [expected_mode]


def test_a_report_follows_its_run(run_path):
    run_path.chmod(0o600)
    with fastirt.load(run_path) as run:
        run.report(run_path.with_suffix(".html"))
    assert get_mode(run_path.with_suffix(".html")) == 0o600


def test_a_study_follows_the_data(run_command):
    os.chmod(write_study_data("ab"), 0o600)
    run_command(f"{FIT_COMMAND} --out study")
    assert get_mode("study") == 0o700
    assert [get_mode(path) for path in Path("study").iterdir()] == [0o600] * 3


def test_another_group_than_that_of_the_input_gets_no_access(tmp_path):
    group_id = tmp_path.stat().st_gid
    PermissionLimit(((0o640, group_id + 1),)).create_file(tmp_path / "output")
    assert get_mode(tmp_path / "output") == 0o600
