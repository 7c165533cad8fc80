"""Damage to a run file is refused, and a copy that xarray or ArviZ saved is not."""

import random
import shutil
from contextlib import suppress

import h5py
import numpy as np
import pytest

import fastirt
from fastirt import InputError
from fastirt.store.checksums import compute_draw_checksums
from scripts.studies import damaged_files
from tests.store.support import FIXTURE_DIRECTORY
from tests.support.interruption import find_differing_datasets

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


def read_all_values(path):
    with fastirt.load(path) as run:
        values = [str(run), run.table("persons").columns, damaged_files.read_draws(run)]
        return damaged_files.convert_to_plain_values(values)


@pytest.mark.parametrize(
    ("dataset_path", "value"),
    [
        ("observed_data/answer_grade", 0),
        ("observed_data/person", "someone"),
        ("observed_data/item", "other"),
        ("posterior/threshold", "other"),
        ("posterior/slope", 0),
        ("posterior/guessing", 0.2),
        ("posterior_persons/theta", 0),
        ("summary/intercept", 0),
        ("summary/item", "other"),
        ("sampler/counter", 0),
        ("checksums/draws", 0),
    ],
)
def test_a_changed_dataset_is_refused(dataset_path, value, run_path):
    with h5py.File(run_path, "r+") as file:
        file[dataset_path][1:3] = value
    with pytest.raises(InputError, match=r"fit\.h5 is damaged.* checksum"):
        read_all_values(run_path)


@pytest.mark.parametrize(
    ("group_name", "name", "value"),
    [
        ("/", "reliability", 0.9),
        ("/", "burn", 1),
        ("/", "command", "fastirt fit other.csv"),
        ("observed_data", "description", "{}"),
    ],
)
def test_a_changed_attribute_is_refused(group_name, name, value, run_path):
    with h5py.File(run_path, "r+") as file:
        file[group_name].attrs[name] = value
    with pytest.raises(InputError, match="checksum"):
        read_all_values(run_path)


def test_a_lost_optional_dataset_is_refused(run_path):
    with h5py.File(run_path, "r+") as file:
        del file["posterior_persons"]
    with pytest.raises(InputError, match="damaged"):
        read_all_values(run_path)


def test_only_the_draws_that_are_read_are_verified(run_path):
    with h5py.File(run_path, "r+") as file:
        expected_values = file["posterior/slope"][:, :5]
        file["posterior/slope"][1, 20, 4] = 1
    with fastirt.load(run_path) as run:
        assert "Reliability" in str(run)
        draws = run.posterior
        np.testing.assert_array_equal(draws.read_draws("slope", np.arange(5)), expected_values)
        with pytest.raises(InputError, match="draws of posterior/slope"):
            draws.read_draws("slope", np.array([20]))
        with pytest.raises(InputError, match="draws of posterior/slope"):
            draws.read_parameters("slope", slice(4, 5))


def test_resume_samples_damaged_draws_again(run_path, tmp_path):
    reference_path = shutil.copy(run_path, tmp_path / "reference.h5")
    with h5py.File(run_path, "r+") as file:
        file["posterior/difficulty"][0, 3] = 0
    with pytest.warns(fastirt.RunNotice, match="sampled again"):
        fastirt.resume(run_path, iter=40).close()
    fastirt.resume(reference_path, iter=40).close()
    assert find_differing_datasets(run_path, reference_path) == []


def test_draw_checksums_detect_sign_changes_and_swaps_but_not_the_representation():
    values = np.array([[[1.0, 2.0, np.nan]]])
    variants = [values, values * [-1, -1, 1], values[..., [1, 0, 2]], np.zeros_like(values)]
    checksums = [compute_draw_checksums(variant).item() for variant in variants]
    assert len({*checksums, 0}) == 5
    equivalent_values = np.array([[[1.0, 2.0, -np.nan]]], ">f8")
    assert compute_draw_checksums(equivalent_values).item() == checksums[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_zeroed_block_is_refused_or_harmless(seed, shared_run_path, tmp_path):
    expected_values = read_all_values(shared_run_path)
    path, _ = damaged_files.write_damaged_copy(shared_run_path, tmp_path, random.Random(seed))
    with suppress(InputError):
        assert read_all_values(path)[1:] == expected_values[1:]


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_run_saved_again_by_arviz_opens_and_resumes(format_version, run_path, tmp_path):
    import arviz

    if format_version == 1:
        shutil.copy(FIXTURE_DIRECTORY / "format-1" / "groups.h5", run_path)
    expected_values = read_all_values(run_path)
    with arviz.from_netcdf(run_path, engine="h5netcdf") as stored_tree:
        tree = stored_tree.load().copy()
    if format_version == 2:
        tree["posterior"]["mean_slope"] = tree["posterior"]["slope"].mean("item")
    encoding = {"/posterior": {"slope": {"zlib": True}}}
    copy_path = tmp_path / "copy.nc"
    tree.to_netcdf(copy_path, engine="h5netcdf", encoding=encoding)
    assert read_all_values(copy_path)[1:] == expected_values[1:]
    for path in (run_path, copy_path):
        fastirt.resume(path, iter=40).close()
    assert find_differing_datasets(run_path, copy_path) == []
