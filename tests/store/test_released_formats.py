"""Run files and study directories of every released format open and resume."""

import shutil
import warnings

import h5py
import numpy as np
import pytest

import fastirt
from fastirt.options.sampling import SAMPLER_NAMES
from fastirt.results.run_kinds import RUN_KIND_LOADERS
from fastirt.store.added_fields import encode_added_fields
from fastirt.store.schema import FORMAT_VERSION, STATE_VERSION
from tests.store.support import FIXTURE_DIRECTORY, list_file_names, read_csv_rows

FORMAT_DIRECTORIES = sorted(FIXTURE_DIRECTORY.glob("format-*"))
RUN_PATHS = sorted([*FIXTURE_DIRECTORY.glob("*/*.h5"), *FIXTURE_DIRECTORY.glob("*/*.h5.partial")])
parametrize_run_files = pytest.mark.parametrize(
    "path", RUN_PATHS, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def read_attributes(path):
    with fastirt.load(path) as run:
        return run.attrs


def test_fixtures_cover_every_format_and_kind():
    attributes = list(map(read_attributes, RUN_PATHS))
    formats_and_kinds = {(entry["format_version"], entry["kind"]) for entry in attributes}
    assert formats_and_kinds >= {(FORMAT_VERSION, kind) for kind in RUN_KIND_LOADERS}
    assert {version for version, _ in formats_and_kinds} == set(range(1, FORMAT_VERSION + 1))


def test_fixtures_include_an_interrupted_run_of_every_sampler():
    paths = (FIXTURE_DIRECTORY / f"format-{FORMAT_VERSION}").glob("*.partial")
    kinds_and_samplers = {
        (entry["kind"], entry["sampler"]) for entry in map(read_attributes, paths)
    }
    expected = {("fit", sampler) for sampler in SAMPLER_NAMES if sampler != "auto"}
    assert kinds_and_samplers >= expected | {("bones", "gibbs")}


@parametrize_run_files
def test_summary_and_draws_are_unchanged(path):
    rows = read_csv_rows(path.with_name(f"{path.name.partition('.')[0]}-summary.csv"))
    with fastirt.load(path) as run:
        summary = run.summary()
        draws = dict(run.posterior)
        assert f"seed {run.attrs['seed']}" in str(run)
    assert summary["parameter"].tolist() == [row["parameter"] for row in rows]
    for column in ("mean", "sd", "lower", "upper"):
        np.testing.assert_allclose(summary[column], [float(row[column]) for row in rows])
    with h5py.File(path) as file:
        assert draws.keys() == {
            name for name, dataset in file["posterior"].items() if not dataset.is_scale
        }
        for name, values in draws.items():
            np.testing.assert_array_equal(values, file["posterior"][name])


@parametrize_run_files
@pytest.mark.filterwarnings("ignore:.*is not finished")
def test_responses_and_tables_are_readable(path):
    with fastirt.load(path) as run:
        responses = run.file.responses
        assert run.table("items")["item"].tolist() == list(responses.item_names)
        persons = run.table("persons")
        assert np.isfinite(persons["theta"]).all()
        if run.attrs["kind"] in ("fit", "score"):
            rows = read_csv_rows(path.with_name("data.csv"))
            expected = [row[item] for row in rows for item in responses.item_names if row[item]]
            pairs = zip(responses.item_index, responses.category_index, strict=True)
            actual = [responses.category_labels[item][category] for item, category in pairs]
            assert actual == expected
            assert list(map(str, persons["person"])) == [row["person"] for row in rows]


@parametrize_run_files
def test_resume_continues_from_a_state_of_the_current_version(path, tmp_path):
    with h5py.File(path) as file:
        is_state_current = file["sampler"].attrs["state_version"] == STATE_VERSION
    stages = set()
    with (
        fastirt.load(path) as original_run,
        warnings.catch_warnings(record=True) as caught_warnings,
    ):
        warnings.simplefilter("always")
        draw_count = original_run.file.draw_count
        resumed_run = fastirt.resume(
            shutil.copy(path, tmp_path),
            iter=draw_count + 10,
            progress=lambda stage, *_: stages.add(stage),
        )
        assert resumed_run.file.is_finished
        assert resumed_run.file.draw_count == draw_count + 10
        # A run on fixed items with --keep-theta N drops posterior/theta when it finishes.
        has_fixed_items = original_run.file.model_spec is None
        is_thinned = has_fixed_items and isinstance(original_run.file.settings.keep_theta, int)
        expected_names = [] if is_thinned else list(original_run.posterior)
        assert list(resumed_run.posterior) == expected_names
        has_restarted = any("sampled again" in str(entry.message) for entry in caught_warnings)
        assert has_restarted != is_state_current
        if is_state_current:
            assert stages == {"sampling"}
        for group_name in ("posterior", "posterior_predictive"):
            for name, values in resumed_run.file.get_draws(group_name).items():
                assert np.isfinite(values).all()
                if is_state_current:
                    expected_values = original_run.file.get_draws(group_name)[name]
                    np.testing.assert_array_equal(values[:, :draw_count], expected_values)


@pytest.mark.parametrize("path", sorted(FIXTURE_DIRECTORY.glob("*/bank/bank.h5")))
def test_a_bank_file_gives_the_same_scores(path):
    expected_theta = [float(row["theta"]) for row in read_csv_rows(path.with_name("scores.csv"))]
    scores = fastirt.score(path.parents[1] / "data.csv", path)
    np.testing.assert_allclose(scores["theta"], expected_theta, atol=1e-4)  # the CSV is rounded
    assert fastirt.load_bank(path).coding_rules.missing == ("9",)


@pytest.mark.parametrize("format_directory", FORMAT_DIRECTORIES, ids=lambda path: path.name)
@pytest.mark.parametrize("seed", [1, None])
@pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning", "ignore:An earlier version")
def test_an_unfinished_study_is_completed(format_directory, seed, tmp_path):
    study_directory = shutil.copytree(format_directory / "study", tmp_path / "study")
    assert list_file_names(study_directory) == ["a.h5"]
    original_bytes = (study_directory / "a.h5").read_bytes()
    messages = []
    study = fastirt.fit(
        format_directory / "data.csv",
        items="item*",
        each="group",
        iter=20,
        burn=40,
        chains=2,
        keep_theta=2,
        seed=seed,
        threads=1,
        out=study_directory,
        note=messages.append,
    )
    assert f"{study_directory} already contains 1 of the 2 fits." in messages
    assert list_file_names(study_directory) == ["a.h5", "b.h5", "summary.csv"]
    assert (study_directory / "a.h5").read_bytes() == original_bytes
    assert study.settings.seed == 1
    assert set(study.summary()["group"].tolist()) == {"a", "b"}
    with study.runs["a"] as finished_run, study.runs["b"] as new_run:
        assert encode_added_fields(new_run.file.model_spec) == encode_added_fields(
            finished_run.file.model_spec
        )
