"""Measurements of fastirt, from the command line or from Python."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from scripts.benchmarks.context import FASTIRT, BenchmarkContext, Cost
from scripts.benchmarks.draws import compute_min_ess
from scripts.benchmarks.workloads import Workload

RUN_FILE = "run.h5"
TABLE_FILE = "table.csv"
OUTPUT_FILES = {"lsat": RUN_FILE, "bones": RUN_FILE, "fit": RUN_FILE, "report": "report.html"}
OUTPUT_FILES |= dict.fromkeys(("score", "export", "pool", "simulate"), TABLE_FILE)
WRITE_TABLE = f".to_csv({TABLE_FILE!r}, force=True)"
# Each template prints or writes what its command does, except that a new run stays in memory.
PYTHON_TEMPLATES = {
    "summary": "print(fastirt.load({0!r}))",
    "export": "fastirt.load({0!r}).table({1!r}, **{options!r})" + WRITE_TABLE,
    "report": "fastirt.load({0!r}).report('report.html', force=True)",
    **dict.fromkeys(("score", "pool", "simulate"), "{call}" + WRITE_TABLE),
}


class Command:
    """A call of fastirt. `options` have their Python names."""

    def __init__(self, name: str, *arguments: object, **options: Any) -> None:
        self.name = name
        self.arguments = [str(argument) for argument in arguments]
        self.options = options

    def build_command_line(self) -> list[str]:
        command_line = [str(Path(sys.executable).with_name(FASTIRT)), self.name, *self.arguments]
        output_options = {}
        if self.name in OUTPUT_FILES:
            output_options = {"out": OUTPUT_FILES[self.name], "force": True}
        for option, values in (output_options | self.options).items():
            for value in values if isinstance(values, list) else [values]:
                command_line.append(f"--{option.replace('_', '-')}")
                if value is not True:
                    command_line.append(str(value))
        return command_line

    def build_python_code(self) -> str:
        options = {
            name: str(value) if isinstance(value, Path) else value
            for name, value in self.options.items()
        }
        call = f"fastirt.{self.name}(*{self.arguments!r}, **{options!r})"
        template = PYTHON_TEMPLATES.get(self.name, "print({call})")
        return "import fastirt; " + template.format(*self.arguments, options=options, call=call)

    def measure_cli(
        self, context: BenchmarkContext, program: str = FASTIRT, **process_options: Any
    ) -> Cost:
        return context.measure_process(program, self.build_command_line(), **process_options)

    def measure_api(self, context: BenchmarkContext, **process_options: Any) -> Cost:
        return measure_python(context, "Python", self.build_python_code(), **process_options)


def measure_python(
    context: BenchmarkContext, program: str, code: str, **process_options: Any
) -> Cost:
    return context.measure_process(program, [sys.executable, "-c", code], **process_options)


def run_microbenchmark(context: BenchmarkContext, function_name: str, *arguments: object) -> Cost:
    script = Path(__file__).with_name("microbenchmarks.py")
    return context.measure_process(
        FASTIRT, [sys.executable, "-P", script, function_name, *arguments]
    )


def build_fit_command(context: BenchmarkContext, workload: Workload, **options: Any) -> Command:
    """Return the fit of the model that generated `workload`, with `options` added."""
    model_options: dict[str, object] = {"model": workload.model}
    if workload.reversed_proportion:
        model_options["signed"] = True
    if workload.group_count and "each" not in options:
        model_options["group"] = "group"
    if workload.covariate_count:
        model_options["regress"] = "x*"
    return Command("fit", workload.write_wide(context), **model_options | options)


def create_run_file(context: BenchmarkContext, workload: Workload, **options: Any) -> Path:
    """Return a run file for other commands to read. Its creation is not timed."""
    path = context.working_directory / f"{abs(hash((workload, *options.items())))}.h5"
    if not path.exists():
        command = build_fit_command(context, workload, seed=1, out=path, **options)
        cost = command.measure_cli(context, run_once=True)
        if not path.exists():
            raise RuntimeError(f"the prerequisite fit failed: {cost.note}")
    return path


def measure_sampling(context: BenchmarkContext, command: Command, variables: Sequence[str]) -> Cost:
    """Return the cost of `command`, with the smallest bulk ESS among `variables`."""
    cost = command.measure_cli(context)
    if cost.status:
        return cost
    with h5py.File(context.working_directory / RUN_FILE) as file:
        draws = [np.atleast_3d(file[f"posterior/{name}"]) for name in variables]
    return cost.add_metrics(ess=compute_min_ess(np.concatenate(draws, axis=2)))
