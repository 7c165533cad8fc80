"""`fit --each`: the fits, their directory, and the reuse of existing fits."""

import csv
import multiprocessing
import os
import string
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastirt
from fastirt.errors import DataWarning
from fastirt.store.study_directory import build_file_names
from tests.batch.study_data import FIT_COMMAND, SHORT_RUN, write_study_data
from tests.support.interruption import find_differing_datasets

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


def read_run_file_inodes(directory="fit"):
    return {path.name: path.stat().st_ino for path in Path(directory).glob("*.h5")}


def test_each_fit_equals_a_single_fit_of_its_rows(run_command):
    write_study_data(["b", "a"])
    result = run_command(f"{FIT_COMMAND} --seed 3")
    assert result.stdout.startswith("2 fits, one for each site; seed 3")
    assert sorted(os.listdir("fit")) == ["a.h5", "b.h5", "summary.csv"]
    runs = {label: fastirt.load(f"fit/{label}.h5") for label in "ba"}
    seed = runs["a"].attrs["seed"]
    assert seed != runs["b"].attrs["seed"]
    single_fit = fastirt.fit(write_study_data("a", "a.csv"), items="item*", seed=seed, **SHORT_RUN)
    np.testing.assert_array_equal(runs["a"].posterior["slope"], single_fit.posterior["slope"])
    with open("fit/summary.csv") as file:
        rows = [(row["site"], float(row["mean"])) for row in csv.DictReader(file)]
    assert rows == [(label, mean) for label, run in runs.items() for mean in run.summary()["mean"]]


def test_results_do_not_depend_on_the_executor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit_study = partial(fastirt.fit, write_study_data("abc"), each="site", seed=1, **SHORT_RUN)
    memory_study = fit_study()
    assert os.listdir() == ["data.csv"]
    fit_study(out="processes", threads=2)
    with ThreadPoolExecutor(3) as executor:
        thread_study = fit_study(out="threads", executor=executor)
    for label, run in memory_study.runs.items():
        assert find_differing_datasets(f"processes/{label}.h5", f"threads/{label}.h5") == []
        np.testing.assert_array_equal(
            run.posterior["slope"], thread_study.runs[label].posterior["slope"]
        )
    items = memory_study.table("items")
    assert items["site"].tolist() == [label for label in "abc" for _ in range(6)]
    np.testing.assert_array_equal(items["a"][6:12], thread_study.runs["b"].table("items")["a"])


def test_rerun_after_a_failure_fits_only_the_missing_label(run_command):
    write_study_data("abc", reversed_labels="b")
    assert "Failed: b: " in run_command(FIT_COMMAND, status=2).stdout
    original_inodes = read_run_file_inodes()
    assert sorted(original_inodes) == ["a.h5", "c.h5"]
    write_study_data("abc")
    result = run_command(FIT_COMMAND)  # Neither command has a seed.
    assert "already contains 2 of the 3 fits" in result.stderr
    assert original_inodes.items() < read_run_file_inodes().items()
    seed = result.stdout.splitlines()[0].split()[-1]
    run_command(f"{FIT_COMMAND} --seed {seed} --out expected")
    assert Path("fit/summary.csv").read_text() == Path("expected/summary.csv").read_text()
    assert fastirt.load("fit/b.h5").attrs["command"].endswith(f"--seed {seed}")


def test_interrupted_study_keeps_its_finished_fits(run_command):
    def interrupt_study(stage, completed_count, planned_count):
        raise KeyboardInterrupt

    path = write_study_data("ab")
    with pytest.raises(KeyboardInterrupt, match="Repeat the command to run the others"):
        fastirt.fit(path, each="site", out="fit", progress=interrupt_study, **SHORT_RUN)
    assert os.listdir("fit") == ["a.h5"]
    run_command("resume fit/a.h5 --iter 30")
    run_command(FIT_COMMAND)
    assert [fastirt.load(f"fit/{label}.h5").file.draw_count for label in "ab"] == [30, 20]


@pytest.mark.parametrize(
    ("labels", "data_seed", "options"),
    [("ab", 2, ""), ("ab", 1, "--model 1pl"), ("ab", 1, "--seed 2"), ("a", 1, "")],
)
def test_results_of_another_study_are_never_reused(labels, data_seed, options, run_command):
    write_study_data("ab")
    run_command(f"{FIT_COMMAND} --seed 1")
    Path("fit/user.h5").write_text("user data")
    original_inodes = read_run_file_inodes()
    write_study_data(labels, seed=data_seed)
    message = run_command(f"{FIT_COMMAND} {options} --out fit", status=2).stderr
    assert "other data, options or seed" in message
    assert "Wrote fit-2" in run_command(f"{FIT_COMMAND} --seed 1 {options}").stderr
    assert read_run_file_inodes() == original_inodes
    run_command(f"{FIT_COMMAND} {options} --out fit --force")
    assert sorted(os.listdir("fit")) == sorted([*os.listdir("fit-2"), "user.h5"])
    assert Path("fit/summary.csv").read_text() == Path("fit-2/summary.csv").read_text()


def test_unrelated_directory_and_table_are_not_modified(run_command):
    write_study_data("a")
    Path("fit").mkdir()
    Path("fit/summary.csv").write_text("user data")
    assert "Wrote fit-2" in run_command(FIT_COMMAND).stderr
    assert "summary.csv" in run_command(f"{FIT_COMMAND} --out fit", status=2).stderr
    assert (
        "names a directory" in run_command(f"{FIT_COMMAND} --out data.csv --force", status=2).stderr
    )
    assert Path("fit/summary.csv").read_text() == "user data"


def test_labels_cannot_escape_the_directory_or_become_formulas(run_command):
    write_study_data(["../up", "=1+1", "Côte d'Ivoire"])
    run_command(FIT_COMMAND)
    assert sorted(os.listdir()) == ["data.csv", "fit"]
    assert len(read_run_file_inodes()) == 3
    assert "\n=1+1" not in Path("fit/summary.csv").read_text(encoding="utf-8")


def test_reaching_max_iter_exits_3(run_command):
    write_study_data("a")
    command_line = "fit data.csv --each site --max-iter 20 --burn 20 --keep-theta 0"
    assert "Not converged: a." in run_command(command_line, status=3).stdout


def test_blank_labels_form_one_fit():
    responses = fastirt.simulate(persons=200, items=5, seed=1)
    responses.columns["site"] = np.array(["", "a", "(blank)", "a"] * 50)
    study = fastirt.fit(responses, each="site", **SHORT_RUN)
    assert list(study.runs) == ["(blank)", "a"]
    person_ids = study.runs["(blank)"].table("persons")["person"]
    assert list(map(int, person_ids)) == list(range(1, 200, 2))


@settings(derandomize=True, deadline=None)
@given(
    st.sets(
        st.text("aA./\\ ~-é\u0301:", min_size=1, max_size=3) | st.text(string.printable, min_size=1)
    )
)
def test_file_names_are_safe_and_distinct(labels):
    labels |= {"con", "NUL.x", "字" * 300, "字" * 301}
    names = build_file_names(labels).values()
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == len(labels)
    for name in names:
        assert len(f"{name}.partial-copy".encode()) <= 255
        assert not set(name) & set('<>:"/\\|?*\0')
        assert name[0] not in ".-"
        assert name.partition(".")[0].lower() not in ("con", "nul")


def list_fitted_labels(data_path):
    return list(fastirt.fit(data_path, each="site", **SHORT_RUN | {"threads": 2}).runs)


def test_study_runs_inside_a_multiprocessing_pool(tmp_path):
    data_path = write_study_data("ab", tmp_path / "data.csv")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(list_fitted_labels, [data_path]) == ["a", "b"]


def test_equal_notes_of_all_fits_are_one_warning(tmp_path):
    data_path = write_study_data("abc", tmp_path / "data.csv")
    with data_path.open("a") as file:
        file.writelines(f"{label},absent,,,,,,\n" for label in "abc")
    with pytest.warns(DataWarning) as caught_warnings:
        fastirt.fit(data_path, each="site", **SHORT_RUN)
    messages = [str(entry.message) for entry in caught_warnings if entry.category is DataWarning]
    assert messages == ["a, b, c: Some persons have no responses: absent."]
