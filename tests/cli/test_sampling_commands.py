"""The commands that sample: their output, their files and their exit statuses."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import fastirt
from fastirt.cli import printing
from tests.cli.constants import EXAMPLE_DIRECTORY, SHORT_RUN


def test_progress_bar_appears_on_a_terminal_after_its_delay(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for delay in (60, 0):
        monkeypatch.setattr(printing, "PROGRESS_BAR_DELAY_SECONDS", delay)
        with printing.create_progress_bar() as update_progress:
            update_progress("warm-up", 30, 120)
            update_progress("sampling", 10, 1000)
        assert ("warm-up:  25%" in capsys.readouterr().err) == (delay == 0)


def test_lsat_prints_its_table_and_summary_prints_it_again(run_command):
    result = run_command("lsat --sampler marginal --keep-theta 0 --seed 1")
    assert "4 chains of 2,000 draws, after 1,000 of burn-in" in result.stdout
    assert re.search(r"\nbeta +0\.7\d\d +0\.0\d\d .* 0\.755\n", result.stdout)
    assert re.search(r"G2 = 21\.[78]\d on 25 degrees of freedom\n\nConverged", result.stdout)
    assert result.stderr == "Wrote lsat.h5\n"
    assert run_command("summary lsat.h5").stdout == result.stdout


def test_bones_prints_the_ages_and_each_missing_grade(run_command):
    output = run_command("bones --seed 1").stdout
    assert len(re.findall(r"\ntheta\[\d+\] ", output)) == 13
    assert len(re.findall(r"\n +\d+  \d+ +0\.\d{3} +0\.\d{3}", output)) == 20


@pytest.mark.usefixtures("response_file")
@pytest.mark.parametrize(
    "arguments",
    [
        ["lsat", "--thin", "2", "--data", EXAMPLE_DIRECTORY / "lsat.data.txt"],
        ["bones", "--chains", "2", "--inits", EXAMPLE_DIRECTORY / "bones.inits2.txt"],
        ["fit", "responses.csv", "--prior", "slope = lognormal(0, 1)", "--items", "item[1-5]"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_recorded_command_reproduces_the_run(run_command, arguments):
    expected_output = run_command("", *arguments, *SHORT_RUN.split()).stdout
    with fastirt.load(f"{arguments[0]}.h5") as run:
        recorded_arguments = shlex.split(run.attrs["command"])
    assert run_command("", *recorded_arguments[1:], "--force").stdout == expected_output


@pytest.mark.parametrize("prefix", ["lsat --data", "bones --data", "lsat --inits", "bones --inits"])
def test_invalid_bugs_list_is_reported_in_one_line_with_its_location(run_command, prefix):
    Path("list.txt").write_text("list(\n  thetas = c(1, 2))")
    message = run_command(f"{prefix} list.txt", status=2).stderr
    assert re.fullmatch(r"Error: list.txt, line 2\b.*thetas.*\n", message)
    assert [path.name for path in Path().iterdir()] == ["list.txt"]


@pytest.mark.usefixtures("response_file")
def test_fit_then_export(run_command):
    assert "Converged" in run_command("fit responses.csv --seed 1").stdout
    item_header, *item_rows = run_command("export fit.h5 items").stdout.splitlines()
    person_header, *person_rows = run_command("export fit.h5 persons").stdout.splitlines()
    assert item_header.startswith("item,model,a,b1,b2,b3,")
    assert [row.split(",")[0] for row in item_rows] == [f"item{number}" for number in range(1, 7)]
    assert person_header.startswith("person,n,theta,sd,lower,upper")
    assert [row.split(",")[0] for row in person_rows] == list(map(str, range(1, 201)))


@pytest.mark.usefixtures("input_files")
def test_fit_prints_the_person_count_once(run_command):
    result = run_command(f"fit a.csv {SHORT_RUN}")
    assert result.output.count("200 persons") == 1
    assert "0.0% missing" in result.stderr


@pytest.mark.usefixtures("response_file")
def test_reaching_max_iter_exits_3_with_the_parameters_and_a_resume_command(run_command):
    result = run_command("fit responses.csv --max-iter 50 --seed 1", status=3)
    status_line = result.stdout.splitlines()[-1]
    assert re.match(
        r"Not converged: .* for (slope|intercept)\[item\d.*\] \(ESS \d+, R-hat", status_line
    )
    assert "--sampler" in status_line
    with fastirt.load("fit.h5") as run:
        initial_draws = run.posterior["slope"]
    resume_command = re.search(r"`fastirt (.*)`", status_line)[1]
    assert resume_command == "resume fit.h5 --max-iter 200"
    assert "Converged" in run_command(resume_command.replace("200", "20000")).stdout
    with fastirt.load("fit.h5") as run:
        np.testing.assert_array_equal(run.posterior["slope"][:, :50], initial_draws)


def test_unconverged_run_of_fixed_length_is_reported_and_exits_0(run_command):
    status_line = run_command(f"lsat {SHORT_RUN}").stdout.splitlines()[-1]
    assert status_line.startswith("Not converged")
    # LSAT has no --prior to suggest, so the resume command ends the line.
    assert status_line.endswith("`fastirt resume lsat.h5 --iter 160`.")


def test_resuming_a_finished_run_reports_it_and_writes_nothing(run_command, read_files):
    original_files = read_files()
    message = run_command("resume fit.h5").stderr
    assert "is already finished" in message
    assert "Wrote" not in message
    assert read_files() == original_files
