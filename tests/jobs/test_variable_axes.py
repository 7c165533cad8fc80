"""Variables with several labeled axes pass through the runner, the writer and the reader."""

from contextlib import closing

import h5py
import numpy as np
import pytest

from fastirt.data.responses import Responses
from fastirt.jobs.runner import Runner, run_job
from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.diagnostics import compute_diagnostics
from fastirt.sampling.sampler import DrawBatch, SamplerMemory
from fastirt.store import draws
from fastirt.store.inputs import RunInputs
from fastirt.store.reader import RunFile
from fastirt.store.schema import RunSchema, Variable

CHAIN_COUNT = 2
MAX_DRAW_COUNT = 400
ITEM_NAMES = ("q1", "q2", "q3")
ITEM_AXIS = {"item": np.array(ITEM_NAMES)}
FACTOR_AXIS = {"factor": np.array(["F1", "F2"])}
VARIABLES = [
    Variable("loading", ITEM_AXIS | FACTOR_AXIS, is_summarized=True),
    Variable("effect", {"group": np.array(["a", "b"])} | ITEM_AXIS | FACTOR_AXIS),
    Variable("zero", ITEM_AXIS | FACTOR_AXIS, is_summarized=True, constant_value=0.0),
    Variable("scalar", is_summarized=True),
]
# Independent draws, with a different mean for each (item, factor).
LOADING = np.random.default_rng(1).normal(
    10 * np.arange(6).reshape(3, 2), size=(CHAIN_COUNT, MAX_DRAW_COUNT, 3, 2)
)


class ReplaySampler:
    """A `Sampler` that returns the draws in LOADING."""

    def run_warmup(self, parallel_map, progress_callback):
        return {}

    def compute_batch_size(self, values_per_draw):
        assert values_per_draw == 6 + 12 + 1
        return 7

    def draw_batch(self, chain_index, first_draw, draw_count):
        return DrawBatch(LOADING[chain_index, first_draw : first_draw + draw_count], None)

    def get_adaptation(self):
        return np.zeros(1)

    def get_state(self):
        return np.zeros((CHAIN_COUNT, 1), np.uint64)

    def set_state(self, adaptation, state):
        pass

    def estimate_memory(self):
        return SamplerMemory(0, 0, 0)


class ReplayJob:
    """A `Job` that stores VARIABLES."""

    compiled_model = None

    def __init__(self, **settings):
        responses = Responses.from_dense(
            np.eye(3, dtype=np.uint8), np.arange(1, 4), ITEM_NAMES, (("0", "1"),) * 3
        )
        self.sampler = ReplaySampler()
        self.schema = RunSchema(
            kind="replay",
            inputs=RunInputs(responses),
            settings=SamplingSettings(chains=CHAIN_COUNT, **settings),
            variables=VARIABLES,
            retained_theta_count=0,
            result_defaults={},
            text_attributes={},
        )

    def extract_variables(self, chain_index, first_draw, batch):
        loading = batch.values
        effect = np.stack([loading, -loading], axis=1)
        return {"loading": loading, "effect": effect, "scalar": loading[:, 0, 0]}

    def draw_retained_theta(self, run_file, draw_indices, parallel_map):
        return ()

    def compute_run_statistics(self, run_file, parallel_map):
        return {}


@pytest.fixture
def run_file(tmp_path):
    run_job(ReplayJob(iter=30), tmp_path / "run.h5").close()
    with closing(RunFile.open(tmp_path / "run.h5")) as run_file:
        yield run_file


def test_draws_and_labels_round_trip(run_file):
    posterior = run_file.posterior
    loading = LOADING[:, :30]
    np.testing.assert_array_equal(posterior["loading"], loading, strict=True)
    np.testing.assert_array_equal(posterior["effect"], np.stack([loading, -loading], axis=2))
    np.testing.assert_array_equal(posterior["zero"], np.zeros_like(loading), strict=True)
    draw_indices = np.array([0, 4, 29])
    np.testing.assert_array_equal(
        posterior.read_draws("loading", draw_indices), loading[:, draw_indices]
    )
    np.testing.assert_allclose(posterior.compute_mean("loading"), loading.mean(axis=(0, 1)))
    axis_labels = posterior.get_axis_labels("loading")
    assert [(name, labels.tolist()) for name, labels in axis_labels.items()] == [
        ("item", ["q1", "q2", "q3"]),
        ("factor", ["F1", "F2"]),
    ]
    assert posterior.labels("effect").tolist() == ["F1", "F2"]
    assert posterior.labels("scalar") is None


def test_every_range_of_flat_parameter_indices_is_readable(run_file):
    expected = run_file.posterior["effect"].reshape(CHAIN_COUNT, 30, 12)
    for start in range(12):
        for stop in range(start + 1, 14):
            actual = run_file.posterior.read_parameters("effect", slice(start, stop))
            np.testing.assert_array_equal(actual, expected[:, :, start:stop])


@pytest.mark.parametrize("chunk_bytes", [1, 1500, 2**24])
def test_the_summary_has_one_entry_for_each_label_combination(run_file, chunk_bytes, monkeypatch):
    monkeypatch.setattr(draws, "MAX_CHUNK_BYTES", chunk_bytes)
    expected = compute_diagnostics(LOADING[:, :30].reshape(CHAIN_COUNT, 30, 6))
    np.testing.assert_array_equal(run_file.summary["loading"], expected)
    np.testing.assert_array_equal(run_file.posterior.compute_diagnostics("loading"), expected)
    assert run_file.summary["zero"].sd.tolist() == [0] * 6
    assert run_file.format_parameter_names("loading") == [
        f"loading[{item},{factor}]" for item in ITEM_NAMES for factor in ("F1", "F2")
    ]
    assert run_file.format_parameter_names("scalar") == ["scalar"]


def test_xarray_selects_by_both_labels(run_file):
    xarray = pytest.importorskip("xarray")
    with xarray.open_datatree(run_file.path, engine="h5netcdf") as tree:
        assert tree["posterior/loading"].dims == ("chain", "draw", "item", "factor")
        expected = LOADING[:, :30, 1, 0]
        np.testing.assert_array_equal(
            tree["posterior/loading"].sel(item="q2", factor="F1"), expected
        )
        mean = tree["summary/loading"].sel(statistic="mean", item="q2", factor="F1")
        np.testing.assert_allclose(mean, expected.mean())


def test_the_stopping_rule_and_resume_handle_several_axes(tmp_path, monkeypatch):
    monkeypatch.setattr("fastirt.jobs.runner.MIN_CAPACITY_BYTES", 0)  # the file has to grow
    path = tmp_path / "run.h5"
    settings = {"ess": 60, "max_iter": MAX_DRAW_COUNT}

    def interrupt_sampling(stage, completed_count, planned_count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="7 draws"):
        run_job(ReplayJob(**settings), path, progress_callback=interrupt_sampling)
    runner = Runner(ReplayJob(**settings), path, may_overwrite=False, parallel_map=map)
    with closing(runner.run_to_completion(RunFile.open(path))) as run_file:
        draw_count = run_file.draw_count
        assert 50 < draw_count < MAX_DRAW_COUNT  # the first checkpoint, 50, did not converge
        assert run_file.summary["loading"].rhat.max() < 1.01
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["posterior/loading"], LOADING[:, :draw_count])
