"""An interrupted or extended run ends with the draws of an uninterrupted run."""

import itertools
import os
import random
import shutil
import signal

import h5py
import numpy as np
import pytest

import fastirt
from fastirt.jobs import runner
from fastirt.sampling.fixed_item_sampler import FixedItemSampler
from fastirt.sampling.model_sampler import ModelSampler
from tests.store.support import remove_checksums, requires_posix
from tests.support.interruption import (
    InterruptionTrial,
    find_differing_datasets,
    start_command,
    wait_for_path,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
SHORT_RUN = {"iter": 40, "burn": 24, "chains": 2, "seed": 5}


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    rng = np.random.default_rng(1)
    table = fastirt.simulate(persons=120, items=6, model="2pl,grm", grades=3, blank=0.1, seed=2)
    person_columns = {
        "g": np.tile(["a", "b"], 60),
        "x": rng.normal(size=120),
        "n": rng.integers(1, 4, 120),
    }
    fastirt.Table({**table.columns, **person_columns}).to_csv(directory / "mixed.csv")
    table.items.take(slice(3)).to_csv(directory / "bank.csv")
    fastirt.simulate(persons=30, items=100, seed=3).to_csv(directory / "wide.csv")
    with pytest.warns(fastirt.ConvergenceWarning):
        fastirt.fit(
            directory / "mixed.csv",
            items="item1,item2,item3",
            out=directory / "bank.h5",
            **SHORT_RUN,
        )
    return directory


def configure_fit(data_name="mixed.csv", **options):
    """Return a function that fits `data_name`, given the data directory and further options."""

    def start_run(data_directory, **overrides):
        keywords = {"items": "item*", "keep_theta": 3, **SHORT_RUN, **options, **overrides}
        if "anchor" in keywords:
            keywords["anchor"] = data_directory / keywords["anchor"]
        return fastirt.fit(data_directory / data_name, **keywords)

    return start_run


def configure_example(run_example, **options):
    """Return a function with the signature of `configure_fit`'s that calls `run_example`."""
    return lambda data_directory, **overrides: run_example(**SHORT_RUN | options | overrides)


RUN_FUNCTIONS = {
    "lsat": configure_example(fastirt.lsat),
    "lsat gibbs thinned": configure_example(fastirt.lsat, sampler="gibbs", thin=3, keep_theta=4),
    "lsat marginal": configure_example(fastirt.lsat, sampler="marginal"),
    "bones": configure_example(fastirt.bones),
    "bones thinned": configure_example(fastirt.bones, thin=2, keep_theta=3),
    "marginal": configure_fit(sampler="marginal", keep_theta="all"),
    "gibbs": configure_fit(sampler="gibbs", thin=2, keep_theta=0),
    "hybrid": configure_fit(sampler="hybrid", model="3pl,gpcm"),
    "rasch counts": configure_fit(model="rasch,pcm", count="n"),
    "weights": configure_fit(weight="n", prior=f"slope=lognormal({1 / 3!r},{2 / 3!r})"),
    "groups": configure_fit(group="g", regress="x", sampler="marginal"),
    "dif": configure_fit(group="g", dif=True, sampler="gibbs"),
    "signed": configure_fit(signed=True, sampler="gibbs"),
    "pooled": configure_fit(pool_items=True, sampler="marginal"),
    "anchors": configure_fit(anchor="bank.csv"),
    "anchors of a run": configure_fit(anchor="bank.h5", sampler="gibbs"),
    "standardized": configure_fit("wide.csv", signed=True, sampler="gibbs"),
}


@pytest.fixture
def path(tmp_path):
    """The output of the run that is interrupted."""
    return tmp_path / "run.h5"


@pytest.fixture
def reference_path(tmp_path):
    """The output of the uninterrupted run."""
    return tmp_path / "reference.h5"


def set_batch_size(monkeypatch, batch_size):
    """Make every batch `batch_size` draws long, and commit each one."""
    monkeypatch.setattr(runner, "MAX_COMMIT_INTERVAL_SECONDS", 0)
    for sampler_class in (ModelSampler, FixedItemSampler):
        monkeypatch.setattr(
            sampler_class, "compute_batch_size", lambda self, values_per_draw: batch_size
        )


def interrupt_at(target_stage, iteration_count):
    """Return a progress callback that interrupts `target_stage` after `iteration_count`."""

    def report_progress(stage, completed_count, planned_count):
        if stage == target_stage and completed_count >= iteration_count:
            raise KeyboardInterrupt

    return report_progress


@pytest.mark.parametrize("name", RUN_FUNCTIONS)
def test_two_interruptions_and_an_extension(
    name, data_directory, path, reference_path, monkeypatch
):
    start_run = RUN_FUNCTIONS[name]
    start_run(data_directory, out=reference_path, threads=1)
    set_batch_size(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt, match="fastirt resume"):
        start_run(
            data_directory, iter=30, out=path, threads=2, progress=interrupt_at("sampling", 1)
        )
    set_batch_size(monkeypatch, 4)
    with pytest.raises(KeyboardInterrupt, match="7 draws"):
        fastirt.resume(path, progress=interrupt_at("sampling", 1))
    stages = set()
    shorter_run = fastirt.resume(path, threads=3, progress=lambda stage, *_: stages.add(stage))
    draws_before_extension = dict(shorter_run.posterior)
    fastirt.resume(path, iter=40)
    assert find_differing_datasets(path, reference_path) == []
    assert stages == {"sampling"}
    for variable_name, values in draws_before_extension.items():  # shorter_run is still open
        np.testing.assert_array_equal(shorter_run.posterior[variable_name], values)
    assert sorted(path.parent.iterdir()) == [reference_path, path]


@pytest.mark.parametrize("sampler", ["gibbs", "marginal"])
def test_interruption_during_warmup(sampler, data_directory, path, reference_path):
    start_run = configure_fit(sampler=sampler)
    start_run(data_directory, out=reference_path)
    with pytest.raises(KeyboardInterrupt, match="no draws yet"):
        start_run(data_directory, out=path, progress=interrupt_at("warm-up", 8))
    with pytest.raises(fastirt.InputError, match="no draws yet"):
        fastirt.load(path).summary()
    fastirt.resume(f"{path}.partial")
    assert find_differing_datasets(path, reference_path) == []


def test_an_interrupted_file_is_truncated_to_its_committed_draws(path, reference_path, monkeypatch):
    options = {"iter": 1000, "seed": 1, "sampler": "marginal", "keep_theta": 2}
    reference_run = fastirt.lsat(out=reference_path, **options)
    set_batch_size(monkeypatch, 100)
    with pytest.raises(KeyboardInterrupt):
        fastirt.lsat(out=path, progress=interrupt_at("sampling", 300), **options)
    with h5py.File(f"{path}.partial") as file:
        expected_beta = reference_run.posterior["beta"][:, :300]
        np.testing.assert_array_equal(file["posterior/beta"], expected_beta)
    fastirt.resume(path)
    assert find_differing_datasets(path, reference_path) == []


def test_the_stopping_rule_stops_at_the_same_draw(
    data_directory, path, reference_path, monkeypatch
):
    monkeypatch.setattr(runner, "MIN_CAPACITY_BYTES", 0)  # the file has to grow
    start_run = configure_fit(iter=None, ess=200, sampler="gibbs")
    assert start_run(data_directory, out=reference_path).file.draw_count > 300
    with pytest.raises(KeyboardInterrupt):
        start_run(data_directory, out=path, max_iter=260, progress=interrupt_at("sampling", 160))
    assert not fastirt.resume(path).converged
    assert fastirt.resume(path, max_iter=20_000).converged
    assert find_differing_datasets(path, reference_path) == []


@pytest.mark.parametrize(
    ("name", "rename_number"), [("gibbs", 2), ("bones thinned", 2), ("bones thinned", 3)]
)
def test_interruption_just_before_a_rename(
    name, rename_number, data_directory, path, reference_path, monkeypatch
):
    """The renames are the last steps, which a signal at a random time would rarely interrupt."""
    RUN_FUNCTIONS[name](data_directory, out=reference_path)
    original_replace = os.replace
    call_numbers = itertools.count(1)

    def replace_or_interrupt(source, destination):
        if next(call_numbers) == rename_number:
            raise KeyboardInterrupt
        original_replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        RUN_FUNCTIONS[name](data_directory, out=path)
    fastirt.resume(path)
    assert find_differing_datasets(path, reference_path) == []


def test_an_extended_run_stores_a_command_that_reproduces_it(run_command):
    run_command("bones --iter 30 --seed 1")
    run_command("resume bones.h5 --iter 50")
    stored_command = fastirt.load("bones.h5").attrs["command"]
    run_command(stored_command.removeprefix("fastirt "), "--out", "reproduced.h5")
    assert find_differing_datasets("bones.h5", "reproduced.h5") == []
    assert "already has 50 iterations" in run_command("resume bones.h5 --iter 49", status=2).stderr


@pytest.mark.parametrize("fault", ["flipped bit", "state version"])
def test_an_invalid_state_is_not_used(fault, run_command):
    command = "lsat --burn 20 --seed 1 --sampler marginal --keep-theta 0"
    run_command(f"{command} --iter 40 --out reference.h5")
    run_command(f"{command} --iter 20")
    shutil.copy("lsat.h5", "run.h5")
    with h5py.File("run.h5", "r+") as file:
        if fault == "flipped bit":
            file["sampler/state"][:, 0, 0] ^= np.uint64(1)
        else:
            file["sampler"].attrs["state_version"] = 0
    if fault == "state version":
        remove_checksums("run.h5")
    stderr_lines = run_command("resume run.h5 --iter 40").stderr.splitlines()
    assert len(stderr_lines) == 2
    assert stderr_lines[0].startswith("The chains in run.h5 are damaged")
    assert find_differing_datasets("run.h5", "reference.h5") == []


@requires_posix
def test_signals_at_random_times(tmp_path):
    trial = InterruptionTrial("lsat --iter 300 --burn 100 --keep-theta 2", tmp_path / "trial")
    rng = random.Random(1)
    interruptions = []
    while len(interruptions) < 3:
        interruptions += trial.kill_and_resume(rng)  # raises unless the draws are equal


@requires_posix
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_with_a_resumable_file(signal_number, tmp_path):
    process = start_command(["lsat", "--burn", "10000000", "--iter", "10"], tmp_path)
    wait_for_path(tmp_path / "lsat.h5.partial", process)
    with pytest.raises(fastirt.InputError, match="Another run is writing"):
        fastirt.resume(tmp_path / "lsat.h5")
    process.send_signal(signal_number)
    _, stderr = process.communicate()
    assert (process.returncode, stderr.count("\n")) == (130, 1)
    assert "`fastirt resume lsat.h5`" in stderr
    assert os.listdir(tmp_path) == ["lsat.h5.partial"]
