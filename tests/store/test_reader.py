"""Reading draws and inputs back from a run file."""

import errno
import os
import subprocess
import sys
from contextlib import closing

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastirt
from fastirt import InputError
from fastirt.readers.responses.reader import read_responses
from fastirt.store import draws, hdf5
from fastirt.store.reader import RunFile
from tests.store.support import (
    SHORT_RUN,
    call_once_while_sampling,
    remove_checksums,
    requires_posix,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


def test_xarray_reads_dimensions_and_labels_while_the_run_is_open(data_path, tmp_path):
    xarray = pytest.importorskip("xarray")
    run = fastirt.fit(data_path, keep_theta=3, out=tmp_path / "fit.h5", **SHORT_RUN)
    with xarray.open_datatree(run.path, engine="h5netcdf") as tree:
        assert tree["posterior/slope"].dims == ("chain", "draw", "item")
        second_slope = tree["posterior/slope"].sel(item="item2")
        np.testing.assert_array_equal(second_slope, run.posterior["slope"][..., 1])
        assert tree["posterior_persons/theta"].draw.values.tolist() == [9, 19, 29]
        assert not tree["posterior/guessing"].values.any()


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.sets(st.integers(0, 29)), st.integers(1, 3000))
def test_results_do_not_depend_on_the_chunk_size(shared_run_path, index_set, chunk_bytes):
    draw_indices = np.array(sorted(index_set), dtype=np.intp)
    with fastirt.load(shared_run_path) as run, pytest.MonkeyPatch.context() as patch:
        patch.setattr(draws, "MAX_CHUNK_BYTES", chunk_bytes)
        patch.setattr(draws, "MAX_COALESCED_BYTES", chunk_bytes)
        posterior = run.posterior
        intercept = posterior["intercept"]
        np.testing.assert_array_equal(
            posterior.read_draws("intercept", draw_indices), intercept[:, draw_indices]
        )
        np.testing.assert_allclose(posterior.compute_mean("intercept"), intercept.mean(axis=(0, 1)))
        np.testing.assert_array_equal(
            posterior.compute_diagnostics("intercept"), run.file.summary["intercept"]
        )


def test_a_run_in_progress_exposes_only_committed_draws(data_path, tmp_path):
    path = tmp_path / "fit.h5"
    observations = []

    def observe_run():
        with fastirt.load(path) as run:
            allocated_shape = run.file.file["posterior/slope"].shape
            observations.extend([run.posterior["slope"], str(run), allocated_shape])

    progress = call_once_while_sampling(observe_run)
    finished_run = fastirt.fit(data_path, out=path, seed=1, ess=50, keep_theta=0, progress=progress)
    slope, text, allocated_shape = observations
    assert 0 < slope.shape[1] < allocated_shape[1]
    np.testing.assert_array_equal(slope, finished_run.posterior["slope"][:, : slope.shape[1]])
    assert "Not finished" in text
    assert "nan" not in text


def test_a_file_opens_where_hdf5_cannot_lock_it(run_path, monkeypatch):
    original_open = h5py.h5f.open

    def open_without_locks(name, flags, access):
        if access.get_file_locking()[0]:
            raise OSError(errno.ENOLCK, "unable to lock file")
        return original_open(name, flags, access)

    monkeypatch.setattr(hdf5.h5f, "open", open_without_locks)
    assert fastirt.load(run_path).file.draw_count == 30


@requires_posix
def test_export_to_a_closed_pipe_prints_no_error(shared_run_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    arguments = [sys.executable, "-m", "fastirt", "export", shared_run_path, "summary"]
    process = subprocess.run(arguments, stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert (process.returncode, process.stderr) == (141, b"")


@pytest.mark.parametrize("missing_rate", [0, 0.2])
def test_responses_and_person_columns_round_trip(missing_rate, tmp_path):
    path = tmp_path / "a.h5"
    person_columns = {
        "a/b": np.tile(["é", 'say "hi"', "", "x,y"], 75),
        "x": [f"{value:.20f}" if row % 9 else "" for row, value in enumerate(np.sin(range(300)))],
    }
    table = fastirt.simulate(persons=300, items=4, blank=missing_rate, seed=1).columns
    table = table | person_columns | {"person": [f"Zoë {row:03}" for row in range(300)]}
    fastirt.fit(table, group="a/b", regress="x", out=path, **SHORT_RUN).close()
    expected = read_responses(table, person_columns=list(person_columns))
    with closing(RunFile.open(path)) as run_file:
        actual = run_file.responses
    for name in ("person_ids", "row_offsets", "item_index", "category_index"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))
    assert actual.person_columns.keys() == person_columns.keys()
    for name, (labels, codes) in actual.person_columns.items():
        assert [labels[code] for code in codes] == list(person_columns[name])

    remove_checksums(path)
    with h5py.File(path, "r+") as file:
        file["observed_data/column_code"][0, 0] = 4
    with pytest.raises(InputError, match="'a/b' does not match"), fastirt.load(path) as run:
        run.table("persons")


def test_reading_a_closed_run_raises_an_input_error(shared_run_path):
    with fastirt.load(shared_run_path) as run:
        posterior = run.posterior
    with pytest.raises(InputError, match="has been closed"):
        posterior["slope"]
