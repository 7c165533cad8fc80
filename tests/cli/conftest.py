"""Input files for the command-line tests."""

import shutil
from pathlib import Path

import pytest

import fastirt
from tests.cli.constants import EXAMPLE_DIRECTORY


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    responses = fastirt.simulate(persons=200, items=5, seed=1)
    responses.to_csv(directory / "a.csv")
    responses.items.to_csv(directory / "bank.csv")
    with pytest.warns(fastirt.ConvergenceWarning):
        fastirt.fit(responses, iter=40, burn=30, seed=1, out=directory / "fit.h5").close()
    for name in ("other.h5", "unfinished.h5.partial"):
        shutil.copy(directory / "fit.h5", directory / name)
    shutil.copy(EXAMPLE_DIRECTORY / "lsat.data.txt", directory / "data.txt")
    shutil.copy(EXAMPLE_DIRECTORY / "bones.inits2.txt", directory / "inits.txt")
    (directory / "key.csv").write_text("".join(f"item{number},1\n" for number in range(1, 6)))
    responses.columns["school"] = responses["person"] % 2
    (directory / "study").mkdir()
    responses.to_csv(directory / "study" / "summary.csv")
    return directory


@pytest.fixture
def input_files(run_command, input_directory):
    """Copy the input files into the working directory."""
    shutil.copytree(input_directory, ".", dirs_exist_ok=True)
    Path("link.csv").symlink_to("a.csv")


@pytest.fixture
def read_files(input_files):
    """A function that returns the contents of every file under the working directory."""
    return lambda: {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def response_file(run_command):
    """Write responses.csv, with dichotomous and polytomous items."""
    run_command("simulate --persons 200 --items 6 --model 2pl,grm --seed 1 --out responses.csv")
