"""Measurements of the programs in peers/. A program that is not installed is skipped."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fastirt.data.responses import MISSING_CATEGORY
from fastirt.examples.bugs_data import read_bones_data, read_lsat_data
from scripts.benchmarks.commands import measure_python
from scripts.benchmarks.context import SKIPPED, BenchmarkContext, Cost
from scripts.benchmarks.draws import compute_min_ess, read_draws, read_standardized_draws
from scripts.benchmarks.workloads import MISSING, FloatArray, ResponseArray, Workload

PROGRAM_DIRECTORY = Path(__file__).resolve().with_name("peers")
DRAWS_FILE = "draws.csv"
ITEM_PARAMETERS = ("slope", "intercept", "cut", "guessing")
R_PACKAGES = {"mirt": "mirt", "TAM": "TAM", "JAGS": "rjags", "MCMCpack": "MCMCpack"}
STAN_FLAGS = ["STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true"]
# The fastest settings among those that were tried.
STAN_TUNING = {"marginal_1pl": "adapt delta=0.65 algorithm=hmc metric=dense_e"}
MIN_RELIABLE_ESS = 100


def measure_pandas(context: BenchmarkContext, path: Path) -> Cost:
    if context.peer_directory is None:
        return Cost("pandas", status=SKIPPED)
    return measure_python(context, "pandas", f"import pandas; pandas.read_csv({str(path)!r})")


def measure_r(
    context: BenchmarkContext, program: str, cpu_limit: float | None = None, **options: object
) -> Cost:
    """mirt and TAM are in the peer directory; JAGS and MCMCpack belong to the system's R."""
    if context.peer_directory is None:
        return Cost(program, status=SKIPPED)
    rscript = "Rscript"
    if program in ("mirt", "TAM"):
        rscript = str(context.peer_directory / "r/bin/Rscript")
    if not _has_r_package(rscript, R_PACKAGES[program]):
        return Cost(program, status=SKIPPED)
    paths = [PROGRAM_DIRECTORY / f"{stem}.R" for stem in ("common", program.lower())]
    script = "\n".join(f"source({str(path)!r})" for path in paths)
    (context.working_directory / "peer.R").write_text(script)
    arguments = [f"{option}={value}" for option, value in options.items()]
    return context.measure_process(program, [rscript, "peer.R", *arguments], cpu_limit=cpu_limit)


def measure_mirt_after_fit(
    context: BenchmarkContext, workload: Workload, job: str, cpu_limit: float | None = None
) -> Cost:
    """Measure `job` on a model that mirt has fitted and saved beforehand."""
    model_path = context.working_directory / f"{abs(hash(workload))}.rds"
    if not model_path.exists():
        options = {"data": workload.write_wide(context), "model": workload.model}
        cost = measure_r(context, "mirt", cpu_limit, job="fit", save=model_path, **options)
        if cost.status:
            return Cost("mirt", status=cost.status, note=cost.note)
    return measure_r(context, "mirt", cpu_limit, job=job, fitted=model_path)


def measure_jags(
    context: BenchmarkContext, example: str, chain_count: int, burn_count: int, draw_count: int
) -> Cost:
    if example == "lsat":
        responses = load_lsat_responses()
        data = {"students": len(responses), "items": 5, "response": responses}
        initial_values = {"beta": np.ones(1)}
        monitored = ("alpha", "beta")
    else:
        slope, thresholds, category_counts, category_matrix = read_bones_data()
        threshold_counts = category_counts - 1
        data = {
            "boys": len(category_matrix),
            "items": len(slope),
            "slope": slope,
            "threshold": thresholds,
            "grades": category_counts,
            "threshold_offset": np.cumsum(threshold_counts) - threshold_counts,
            "grade": np.where(category_matrix == MISSING_CATEGORY, np.nan, category_matrix + 1.0),
        }
        initial_values = {"theta": np.linspace(1, 17, len(category_matrix))}
        monitored = ("theta",)
    cost = measure_r(
        context,
        "JAGS",
        model=PROGRAM_DIRECTORY / f"{example}.jags",
        monitor=",".join(monitored),
        chains=chain_count,
        burn=burn_count,
        draws=draw_count,
        data=_write_r_dump(context, "data", data),
        inits=_write_r_dump(context, "inits", initial_values),
    )
    return _add_ess(context, cost, lambda path: read_draws(path, monitored), chain_count)


def load_lsat_responses() -> ResponseArray:
    patterns, counts = read_lsat_data()
    return np.repeat(patterns, counts, axis=0).astype(np.int8)


def measure_mcmcpack(
    context: BenchmarkContext, data_path: Path, burn_count: int, draw_count: int
) -> Cost:
    cost = measure_r(context, "MCMCpack", data=data_path, burn=burn_count, draws=draw_count)
    return _add_ess(context, cost, read_standardized_draws) if draw_count > 1 else cost


def measure_stan(
    context: BenchmarkContext,
    model: str,
    responses: ResponseArray,
    burn_count: int,
    draw_count: int,
) -> Cost:
    """Sample a theta for every person. Such runs must be short, so the warm-up is not counted."""
    program, data = _build_stan_inputs(model, responses)
    cost = _measure_cmdstan(context, "Stan", program, data, burn_count, draw_count)
    if cost.status:
        return cost
    output = (context.working_directory / DRAWS_FILE).read_text()
    warmup_seconds, sampling_seconds = (
        float(output.split(f" seconds ({phase})")[0].rsplit(maxsplit=1)[1])
        for phase in ("Warm-up", "Sampling")
    )
    seconds = cost.cpu_seconds * sampling_seconds / (warmup_seconds + sampling_seconds)
    cost = replace(cost.add_metrics(seconds=seconds), note="warm-up not counted")
    read_parameters = read_standardized_draws if model == "signed" else _read_item_draws
    return _add_ess(context, cost, read_parameters)


def measure_marginal_stan(
    context: BenchmarkContext,
    model: str,
    responses: ResponseArray,
    burn_count: int,
    draw_count: int,
) -> Cost:
    data = _build_marginal_data(responses)
    if model == "1pl":
        data = {name: data[name] for name in ("items", "nodes", "node", "log_weight")}
        data["correct_count"] = responses.sum(axis=0)
        data["score_count"] = np.bincount(responses.sum(axis=1), minlength=data["items"] + 1)
    program = {"1pl": "marginal_1pl", "grm": "marginal_graded"}[model]
    cost = _measure_cmdstan(context, "marginal Stan", program, data, burn_count, draw_count)
    return _add_ess(context, cost, _read_item_draws)


def measure_marginal_numpyro(
    context: BenchmarkContext,
    model: str,
    responses: ResponseArray,
    burn_count: int,
    draw_count: int,
) -> Cost:
    program = "marginal NumPyro"
    if not (interpreter := _find_installed(context, "venv-ppl/bin/python")):
        return Cost(program, status=SKIPPED)
    np.savez(context.working_directory / "data.npz", **_build_marginal_data(responses))
    script = PROGRAM_DIRECTORY / "marginal_numpyro.py"
    command = [interpreter, script, model, "data.npz", burn_count, draw_count]
    return _add_ess(context, context.measure_process(program, command), _read_item_draws)


def measure_py_irt(context: BenchmarkContext, workload: Workload, epoch_count: int) -> Cost:
    if not (interpreter := _find_installed(context, "venv-pyirt/bin/python")):
        return Cost("py-irt", status=SKIPPED)
    script = PROGRAM_DIRECTORY / "pyirt_epochs.py"
    command = [interpreter, script, workload.write_json_lines(context), epoch_count]
    cost = context.measure_process("py-irt", command)
    if cost.status:
        return cost
    default_count = cost.metrics["default_epochs"]
    note = f"EXTRAPOLATED from {epoch_count} epochs to its default of {default_count:,.0f}"
    return replace(cost, note=note)


def _build_stan_inputs(model: str, responses: ResponseArray) -> tuple[str, dict[str, Any]]:
    """Return the name of the Stan program for `model`, and its data."""
    person_count, item_count = responses.shape
    data: dict[str, Any] = {"persons": person_count, "items": item_count}
    if model == "grm":
        return "graded", data | {"categories": responses.max() + 1, "response": responses.T + 1}
    if model == "signed":
        items, persons = np.nonzero(responses.T != MISSING)
        return "signed", data | {
            "responses": len(items),
            "person": persons + 1,
            "response": responses[persons, items],
            "item_offset": np.searchsorted(items, np.arange(item_count + 1)) + 1,
        }
    return "binary", data | {
        "response": responses.T,
        "slopes": 1 if model == "1pl" else item_count,
        "asymptotes": item_count if model == "3pl" else 0,
    }


def _measure_cmdstan(
    context: BenchmarkContext,
    label: str,
    program: str,
    data: Mapping[str, Any],
    burn_count: int,
    draw_count: int,
) -> Cost:
    if not (stan_directory := _find_installed(context, "stan")):
        return Cost(label, status=SKIPPED)
    executable = _compile_stan_program(stan_directory, program)
    lists = {name: np.asarray(value).tolist() for name, value in data.items()}
    (context.working_directory / "data.json").write_text(json.dumps(lists))
    tuning = STAN_TUNING.get(program, "")
    method = f"sample num_warmup={burn_count} num_samples={draw_count} {tuning}"
    files = f"init=0.5 data file=data.json random seed=1 output file={DRAWS_FILE} refresh=0"
    return context.measure_process(label, [executable, *method.split(), *files.split()])


def _compile_stan_program(stan_directory: Path, program: str) -> Path:
    executable = stan_directory.with_name("stan-programs") / program
    source = PROGRAM_DIRECTORY / f"{program}.stan"
    compiled_source = executable.with_suffix(".stan")
    if not (executable.exists() and compiled_source.read_bytes() == source.read_bytes()):
        print(f"Compiling {source.name}", file=sys.stderr)
        executable.parent.mkdir(exist_ok=True)
        executable.unlink(missing_ok=True)
        shutil.copy(source, compiled_source)
        make = ["make", "-s", "-C", stan_directory / "bin/cmdstan", *STAN_FLAGS, executable]
        command = ["micromamba", "run", "-p", stan_directory, *make]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return executable


def _build_marginal_data(responses: ResponseArray) -> dict[str, Any]:
    """See marginal_graded.stan. Of 61 Gauss-Hermite nodes, those in (-6, 6) are kept."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    is_kept = np.abs(nodes) < 6
    one_hot = np.eye(responses.max() + 1, dtype=np.int64)[responses]
    return {
        **dict(zip(("persons", "items", "categories"), one_hot.shape, strict=True)),
        "nodes": is_kept.sum(),
        "node": nodes[is_kept],
        "log_weight": np.log(weights / weights.sum())[is_kept],
        "above_lowest": 1 - one_hot[:, :, 0],
        "adjacent_cuts": (one_hot[:, :, 1:] + one_hot[:, :, :-1]).reshape(len(responses), -1),
        "category_frequency": one_hot.sum(axis=0),
    }


def _read_item_draws(path: Path) -> FloatArray:
    return read_draws(path, ITEM_PARAMETERS)


def _add_ess(
    context: BenchmarkContext,
    cost: Cost,
    read_parameters: Callable[[Path], FloatArray],
    chain_count: int = 1,
) -> Cost:
    if cost.status:
        return cost
    draws = read_parameters(context.working_directory / DRAWS_FILE)
    ess = compute_min_ess(draws.reshape(chain_count, -1, draws.shape[1]))
    notes = [cost.note] if cost.note else []
    if ess < MIN_RELIABLE_ESS:
        notes.append(f"an ESS of {ess:.0f} is an imprecise estimate")
    return replace(cost.add_metrics(ess=ess), note=", ".join(notes))


def _write_r_dump(context: BenchmarkContext, stem: str, arrays: Mapping[str, Any]) -> Path:
    path = context.working_directory / f"{stem}.R"
    with path.open("w") as file:
        for name, array in arrays.items():
            text = f"c({','.join(map(str, np.ravel(array, order='F')))})".replace("nan", "NA")
            if np.ndim(array) > 1:
                text = f"structure({text}, .Dim = c{np.shape(array)})"
            print(f"{name} <- {text}", file=file)
    return path


@cache
def _has_r_package(rscript: str, package: str) -> bool:
    command = [rscript, "-e", f"quit(status = system.file(package = '{package}') == '')"]
    return bool(shutil.which(rscript)) and subprocess.run(command).returncode == 0


def _find_installed(context: BenchmarkContext, relative_path: str) -> Path | None:
    if context.peer_directory and (path := context.peer_directory / relative_path).exists():
        return path
    return None
