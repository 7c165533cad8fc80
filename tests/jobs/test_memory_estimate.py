"""Estimates and limits of a run's memory and file size."""

import os
import tracemalloc
from pathlib import Path

import pytest

import fastirt
from fastirt import InputError
from fastirt.jobs import memory_estimate, runner
from fastirt.store import draws

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


def test_the_size_of_a_large_file_is_stated_before_sampling(run_command, monkeypatch):
    monkeypatch.setattr(runner, "LARGE_FILE_BYTES", 4e6)
    assert "will take" not in run_command("bones").stderr
    stderr = run_command("bones --iter 10000 --out large.h5").stderr
    megabytes = round(Path("large.h5").stat().st_size / 1e6)
    assert stderr.startswith(
        f"large.h5 will take about {megabytes} MB for 10,000 draws of each chain.\n"
    )


def test_a_run_that_exceeds_the_memory_limit_is_rejected(run_command, monkeypatch):
    monkeypatch.setattr(memory_estimate, "read_memory_limit", lambda: 10**9)
    with pytest.raises(InputError, match=r"needs about [12]\.\d GB.*limit is 1.0 GB.*pass `out`"):
        fastirt.lsat(iter=100_000)
    fastirt.simulate(persons=20, items=3000, seed=1).to_csv("wide.csv")
    result = run_command("fit wide.csv --signed --sampler marginal", status=2)
    assert "--sampler gibbs" in result.stderr
    assert os.listdir() == ["wide.csv"]


@pytest.mark.parametrize(
    ("cgroup_line", "parent_limit_path", "child_limit_path"),
    [
        ("0::/batch/job", "batch/memory.max", "batch/job/memory.max"),
        ("4:memory:/job", "memory/memory.limit_in_bytes", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_parent_cgroup_limits_memory(cgroup_line, parent_limit_path, child_limit_path, tmp_path):
    file_contents = {
        f"sys/fs/cgroup/{parent_limit_path}": "5000000\n",
        f"sys/fs/cgroup/{child_limit_path}": "max\n",
        "proc/self/cgroup": f"3:cpu:/other\n{cgroup_line}\n",
    }
    for relative_path, text in file_contents.items():
        (tmp_path / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / relative_path).write_text(text)
    assert memory_estimate.read_memory_limit(tmp_path) == 5_000_000


def test_peak_memory_does_not_grow_with_the_draw_count(tmp_path, monkeypatch):
    """Chunks and batches are made small enough for ten times the draws to show any growth."""
    monkeypatch.setattr(draws, "MAX_CHUNK_BYTES", 2**16)
    monkeypatch.setattr(runner, "MAX_THETA_CHUNK_VALUES", 10_000)
    monkeypatch.setattr("fastirt.sampling.batch_size.MAX_BATCH_VALUES", 5000)
    data_path = tmp_path / "wide.csv"
    fastirt.simulate(persons=20, items=150, seed=1).to_csv(data_path)
    options = {"signed": True, "sampler": "gibbs", "burn": 20, "chains": 1, "seed": 1, "threads": 1}

    def measure_peak_bytes(draw_count):
        tracemalloc.start()
        fastirt.fit(data_path, iter=draw_count, out=tmp_path / f"{draw_count}.h5", **options)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(10)  # triggers the lazy imports
    extra_bytes_per_variable = 900 * 150 * 8
    assert measure_peak_bytes(1000) - measure_peak_bytes(100) < 0.3 * extra_bytes_per_variable


def test_the_limit_on_chains_is_stated(run_command):
    message = run_command("lsat --chains 1000000", status=2).stderr
    assert "--chains is 1000000; it must be a whole number from 1 to 1,000." in message
