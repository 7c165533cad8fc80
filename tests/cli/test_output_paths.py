"""All commands handle `--out` and `--force` identically, and no output replaces an input."""

import subprocess
import sys
from pathlib import Path

import pytest

import fastirt
from tests.cli.constants import SHORT_RUN


@pytest.mark.usefixtures("response_file")
@pytest.mark.parametrize("arguments", ["lsat", "bones", "fit responses.csv"])
def test_nothing_is_overwritten_without_force(run_command, arguments):
    stem = arguments.split()[0]
    command_line = f"{arguments} {SHORT_RUN}"
    existing_path = Path(f"{stem}.h5")
    existing_path.write_text("user data")
    assert f"Wrote {stem}-2.h5" in run_command(command_line).stderr
    assert "--force" in run_command(f"{command_line} --out {existing_path}", status=2).stderr
    assert existing_path.read_text() == "user data"
    run_command(f"{command_line} --out {existing_path} --force")
    assert "40 draws" in run_command("summary", existing_path).stdout
    expected_names = {"responses.csv", existing_path.name, f"{stem}-2.h5"}
    assert {path.name for path in Path().iterdir()} == expected_names


@pytest.mark.parametrize(
    "arguments",
    [
        "fit a.csv --out a.csv",
        "fit a.csv --out link.csv",
        "fit a.csv --key key.csv --out key.csv",
        "fit a.csv --anchor bank.csv --out bank.csv",
        "fit a.csv --anchor fit.h5",
        "fit a.csv --anchor unfinished.h5.partial --out unfinished.h5",
        "fit study/summary.csv --each school --out study",
        "lsat --data data.txt --out data.txt",
        "bones --inits inits.txt --out inits.txt",
        "export fit.h5 items --out fit.h5",
        "export unfinished.h5 items --out unfinished.h5.partial",
        "pool fit.h5 --out fit.h5",
        "pool fit.h5 --data a.csv --out a.csv",
        "compare fit.h5 other.h5 --out other.h5",
        "score a.csv --bank fit.h5 --out fit.h5",
        "simulate --bank fit.h5 --out fit.h5",
        "simulate --bank bank.csv --true-items bank.csv",
    ],
)
def test_force_never_replaces_an_input(run_command, read_files, arguments):
    original_files = read_files()
    assert "is one of the inputs" in run_command(f"{arguments} --force", status=2).stderr
    assert read_files() == original_files


def test_force_never_replaces_the_file_on_standard_input(read_files):
    original_files = read_files()
    arguments = [sys.executable, "-m", "fastirt", "fit", "-", "--out", "a.csv", "--force"]
    with open("a.csv") as file:
        result = subprocess.run(arguments, stdin=file, capture_output=True, text=True, check=False)
    assert (result.returncode, read_files()) == (2, original_files)
    assert "is one of the inputs" in result.stderr


@pytest.mark.usefixtures("input_files")
def test_force_never_replaces_the_file_of_an_open_run():
    with fastirt.load("fit.h5") as run:
        with pytest.raises(fastirt.InputError, match="is one of the inputs"):
            fastirt.fit("a.csv", anchor=run, out="fit.h5", force=True)
        with pytest.raises(fastirt.InputError, match="is one of the inputs"):
            fastirt.score("a.csv", run, out="fit.h5", force=True)


@pytest.mark.parametrize(
    "arguments",
    [
        "export fit.h5 items",
        "score a.csv --bank fit.h5",
        "score --sum-scores --bank fit.h5",
        "pool fit.h5",
        "compare fit.h5 other.h5",
        "simulate --seed 1",
    ],
)
def test_dash_writes_a_table_to_standard_output(run_command, read_files, arguments):
    original_files = read_files()
    output = run_command(f"{arguments} --out -").stdout
    assert read_files() == original_files
    run_command(f"{arguments} --out ./-")
    assert output == Path("-").read_text()


@pytest.mark.usefixtures("input_files")
def test_simulate_writes_at_most_one_table_to_standard_output(run_command):
    assert run_command("simulate --out new.csv --true-theta -").stdout.startswith("person,theta\n")
    assert "different files" in run_command("simulate --true-theta -", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lsat --out -", "standard output"),
        ("fit a.csv --out -", "standard output"),
        ("fit study/summary.csv --each school --out -", "standard output"),
        ("report fit.h5 --out -", "standard output"),
        ("fit a.csv --out items.csv", "Name it items.h5. `fastirt export`"),
        ("bones --out ages.XLSX", "Name it ages.h5."),
        ("export fit.h5 items --out items.xlsx", "Name it items.csv."),
        ("export fit.h5 items --out items.csv.gz", "Name it items.csv."),
        ("export fit.h5 items --out other.h5 --force", "Name it other.csv."),
        ("score a.csv --bank fit.h5 --out scores.tsv", "Name it scores.csv."),
        ("score --sum-scores --bank fit.h5 --out sums.h5", "Name it sums.csv."),
        ("simulate --true-items items.json --out new.csv", "Name it items.csv."),
        ("report fit.h5 --out page.pdf", "Name it page.html."),
    ],
)
def test_name_that_denotes_another_format_is_rejected(run_command, read_files, arguments, message):
    original_files = read_files()
    original_paths = set(Path().iterdir())
    assert message in run_command(arguments, status=2).stderr
    assert read_files() == original_files
    assert set(Path().iterdir()) == original_paths
