"""Runs that are killed at random times, resumed, and compared with uninterrupted runs."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

import fastirt

SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
# The probability that a kill is timed from the start of the process, not from the file's creation.
EARLY_KILL_PROBABILITY = 0.1


def read_run_contents(path: Path) -> dict[str, np.ndarray]:
    """Read every dataset and result of a run file with plain h5py.

    The sampler state is omitted, because the slot that holds the latest one depends on the commits.
    """
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        datasets = {
            name: file[name][()]
            for name in names
            if isinstance(file[name], h5py.Dataset) and not name.startswith("sampler/")
        }
        attributes = {name: np.asarray(value) for name, value in file.attrs.items()}
        attributes.pop("command", None)
        return datasets | attributes


def find_differing_datasets(first_path: Path, second_path: Path) -> list[str]:
    first = read_run_contents(first_path)
    second = read_run_contents(second_path)
    return sorted(first.keys() ^ second.keys()) + [
        name
        for name in first.keys() & second.keys()
        if not np.array_equal(first[name], second[name], equal_nan=first[name].dtype.kind == "f")
    ]


def start_command(arguments: list[str], directory: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-m", "fastirt", *arguments],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs ignore SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for_path(path: Path, process: subprocess.Popen[str]) -> None:
    while not path.exists() and process.poll() is None:
        time.sleep(0.001)


class InterruptionTrial:
    """One command, and its uninterrupted run in `directory`."""

    def __init__(self, command: str, directory: Path) -> None:
        self.arguments = [*command.split(), "--seed", "1", "--out", "run.h5"]
        self.directory = directory
        self.run_path = directory / "run.h5"
        self.partial_path = directory / "run.h5.partial"
        self.reference_path = directory / "reference.h5"
        directory.mkdir()
        start_time = time.perf_counter()
        process = start_command(self.arguments, directory)
        wait_for_path(self.partial_path, process)
        creation_time = time.perf_counter()
        wait_for_path(self.run_path, process)
        self.startup_seconds = creation_time - start_time
        self.sampling_seconds = time.perf_counter() - creation_time
        self._assert_success(process)
        self.run_path.rename(self.reference_path)

    def kill_and_resume(self, rng: random.Random) -> list[str]:
        """Return the signal of each kill, with the stage at which it left the run."""
        kills = []
        while not self.run_path.exists():
            arguments = ["resume", "run.h5"] if self.partial_path.exists() else self.arguments
            thread_option = ["--threads", str(rng.randint(1, 4))]
            process = start_command([*arguments, *thread_option], self.directory)
            if len(kills) < rng.randint(1, 3):
                kill_signal = rng.choice(SIGNALS)
                if self._kill_process(process, kill_signal, rng):
                    kills.append(f"{kill_signal.name} {self._describe_stage()}")
            else:
                self._assert_success(process)
        differences = find_differing_datasets(self.run_path, self.reference_path)
        assert not differences, f"{self.arguments} after {kills} differs in {differences}"
        self.run_path.unlink()
        return kills

    def _kill_process(
        self, process: subprocess.Popen[str], kill_signal: int, rng: random.Random
    ) -> bool:
        """Return whether `kill_signal` interrupted the run."""
        if rng.random() < EARLY_KILL_PROBABILITY:
            time.sleep(rng.uniform(0, self.startup_seconds))
        else:
            if self.partial_path.exists():
                time.sleep(self.startup_seconds)
            wait_for_path(self.partial_path, process)
            time.sleep(rng.uniform(0, self.sampling_seconds))
        is_running = not self.run_path.exists()
        process.send_signal(kill_signal)
        stderr = process.communicate()[1]
        # Python itself handles a signal that arrives before or after the command's own code.
        assert (
            process.returncode in (0, 130, -kill_signal, -signal.SIGINT)
            or "KeyboardInterrupt" in stderr
        ), f"{self.arguments} ended with {process.returncode}: {stderr}"
        assert "in invoke" not in stderr, f"{self.arguments} printed a traceback: {stderr}"
        return is_running and process.returncode != 0

    def _describe_stage(self) -> str:
        if not self.partial_path.exists():
            return "after completion" if self.run_path.exists() else "before file creation"
        with fastirt.load(self.partial_path) as run:
            if not run.file.draw_count:
                return "in warm-up"
            for name in run.posterior:
                message = f"{self.arguments} has counted unwritten draws of {name}"
                assert np.isfinite(run.posterior[name]).all(), message
            return "while sampling"

    def _assert_success(self, process: subprocess.Popen[str]) -> None:
        stderr = process.communicate()[1]
        message = f"{self.arguments} ended with {process.returncode}: {stderr}"
        assert process.returncode == 0, message
        assert "sampled again" not in stderr, message
