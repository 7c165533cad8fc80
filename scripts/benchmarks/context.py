"""The options of one benchmark run, and the measurement of processes."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil, nan
from pathlib import Path

SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}
SKIPPED = "skipped"
FAILED = "failed"
UNFINISHED = "unfinished"
FASTIRT = "fastirt"
NOT_CONVERGED_STATUS = 3


class MissingDataError(Exception):
    """A case needs a real data set that is not in the data directory."""


@dataclass(frozen=True)
class Cost:
    """The resource usage of a whole process."""

    program: str
    cpu_seconds: float = nan
    wall_seconds: float = nan
    peak_megabytes: float = nan
    # The lines NAME=NUMBER that the process printed, and statistics of its output files.
    metrics: dict[str, float] = field(default_factory=dict)
    status: str = ""  # empty on success
    note: str = ""

    @property
    def work_seconds(self) -> float:
        """The CPU time of the work itself if the program reports it, or else of the process."""
        return self.metrics.get("seconds", self.cpu_seconds)

    def add_metrics(self, **metrics: float) -> Cost:
        return replace(self, metrics=self.metrics | metrics)

    def add_process(self, other: Cost) -> Cost:
        """Return the cost of running this process and then `other`."""
        return Cost(
            self.program,
            cpu_seconds=self.cpu_seconds + other.cpu_seconds,
            wall_seconds=self.wall_seconds + other.wall_seconds,
            peak_megabytes=max(self.peak_megabytes, other.peak_megabytes),
            status=self.status or other.status,
            note=self.note or other.note,
        )


@dataclass
class BenchmarkContext:
    working_directory: Path  # of the measured processes
    input_directory: Path  # of the simulated files
    peer_directory: Path | None
    data_directory: Path | None
    seed: int
    is_quick: bool
    repeat_count: int
    cpu_limit: int

    def scale_size(self, count: int) -> int:
        """Return `count` persons or items, or fewer in a quick run."""
        return max(count // 20, min(count, 500)) if self.is_quick else count

    def scale_length(self, count: int) -> int:
        """Return `count` iterations or fits, or fewer in a quick run."""
        return ceil(count / 10) if self.is_quick else count

    def find_real_data(self, file_name: str) -> Path:
        if self.data_directory is None or not (self.data_directory / file_name).exists():
            raise MissingDataError(f"needs {file_name} in --data")
        return self.data_directory / file_name

    def measure_process(
        self,
        program: str,
        command: Sequence[object],
        core_count: int = 1,
        cpu_limit: float | None = None,
        run_once: bool = False,
    ) -> Cost:
        """Return the median run by wall time. Runs that average over 0.5 s are not repeated."""
        seconds = ceil(cpu_limit or self.cpu_limit)
        repeat_count = 1 if run_once or self.is_quick else self.repeat_count
        costs = [self._run_process(program, command, core_count, seconds)]
        while len(costs) < repeat_count and not costs[-1].status:
            if len(costs) % 2 and sum(cost.cpu_seconds for cost in costs) > repeat_count / 2:
                break
            costs.append(self._run_process(program, command, core_count, seconds))
        if costs[-1].status:
            return costs[-1]
        return sorted(costs, key=lambda cost: cost.wall_seconds)[len(costs) // 2]

    def _run_process(
        self, program: str, command: Sequence[object], core_count: int, cpu_limit: int
    ) -> Cost:
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < core_count:
            return Cost(program, status=SKIPPED, note=f"needs {core_count} cores")
        taskset = ["taskset", "-c", ",".join(map(str, cores[-core_count:]))]
        launcher = [sys.executable, "-IS", Path(__file__).with_name("launcher.py"), cpu_limit]
        process = subprocess.run(
            [str(argument) for argument in (*taskset, *launcher, *command)],
            cwd=self.working_directory,
            env=os.environ | SINGLE_THREAD_ENVIRONMENT if core_count == 1 else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        error_text = " ".join(process.stderr.split())[-300:]
        if process.returncode:
            return Cost(program, status=FAILED, note=error_text)
        exit_status, cpu, wall, memory = map(float, process.stdout.splitlines()[-1].split())
        cost = Cost(program, cpu, wall, memory)
        if exit_status == 0:
            return cost.add_metrics(**_parse_metrics(process.stdout))
        if exit_status == -signal.SIGXCPU:
            return replace(cost, status=UNFINISHED, note=f"stopped after {cpu_limit} CPU s")
        if exit_status == NOT_CONVERGED_STATUS and Path(str(command[0])).name == FASTIRT:
            return replace(cost, status=UNFINISHED, note="did not converge")
        return Cost(program, status=FAILED, note=f"exit status {exit_status:.0f}: {error_text}")


def _parse_metrics(output: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"^(\w+)=([\d.e+-]+)$", output, re.M)}
