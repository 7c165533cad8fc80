"""Timings of parts of a process. Usage: microbenchmarks.py FUNCTION ARGUMENT..."""

import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

import fastirt

DOUBLES_PER_CACHE_LINE = 8
call_seconds: list[float] = []


def add_timer(function: Callable[..., Any], clock: Callable[[], float]) -> Callable[..., Any]:
    """Return `function` with the duration of each call appended to `call_seconds`."""

    def call_with_timer(*arguments: Any, **keywords: Any) -> Any:
        start_time = clock()
        result = function(*arguments, **keywords)
        call_seconds.append(clock() - start_time)
        return result

    return call_with_timer


def time_single_score(bank_path: str, data_path: str) -> float:
    """Return the seconds of one call of `score`, with the bank already loaded."""
    with open(data_path) as file:
        item_names = next(file).strip().split(",")
        responses = map(int, next(file).strip().split(","))
    bank = fastirt.load_bank(bank_path)
    person = dict(zip(item_names, responses, strict=True))
    fastirt.score(person, bank)
    call_count = 10_000
    timer = timeit.Timer(lambda: fastirt.score(person, bank), timer=time.process_time)
    return timer.timeit(call_count) / call_count


def time_commits(data_path: str) -> float:
    """Return the seconds that a fit spends on getting and committing its chains' state."""
    from fastirt.sampling.model_sampler import ModelSampler
    from fastirt.store.writer import RunWriter

    ModelSampler.get_state = add_timer(ModelSampler.get_state, time.thread_time)
    RunWriter.commit_draws = add_timer(RunWriter.commit_draws, time.thread_time)
    fastirt.fit(data_path, seed=1, out="run.h5", force=True)
    return sum(call_seconds)


def time_study_fits(data_path: str) -> float:
    """Return the seconds that a study spends inside its fits."""

    class TimingExecutor(Executor):
        def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
            future: Future[Any] = Future()
            future.set_result(add_timer(task, time.process_time)(*args, **kwargs))
            return future

    with tempfile.TemporaryDirectory(dir=".") as directory:
        executor = TimingExecutor()
        fastirt.fit(data_path, each="group", seed=1, executor=executor, out=f"{directory}/study")
    return sum(call_seconds)


def time_table_row(data_path: str) -> float:
    """Return the seconds of a marginal likelihood, per cache line of its patterns' table rows."""
    from fastirt.sampling.marginal.posterior import MarginalPosterior

    model = _compile_2pl(data_path)
    posterior = MarginalPosterior.from_model(model)
    kernel = posterior.create_kernel()
    positions = model.parameters.transform.unconstrain_points(
        model.layout.free.initial_values[None]
    )
    value_count = len(posterior.patterns.table_rows) * posterior.grid.node_count
    seconds = _time_fastest_call(lambda: kernel.evaluate_log_densities(positions))
    return seconds / (value_count / DOUBLES_PER_CACHE_LINE)


def time_logistic_term(data_path: str) -> float:
    """Return the seconds of drawing every theta, per response: about one pass over its term."""
    import numpy as np

    from fastirt.kernels.gibbs.theta import ThetaConditionals
    from fastirt.sampling.gibbs.theta_sampler import ThetaSampler

    model = _compile_2pl(data_path)
    rng = np.random.default_rng(1)
    classes = ThetaSampler(model).classes
    values = model.parameters.compute_values(model.layout.free.initial_values)
    kernel = ThetaConditionals(model.item_shape, classes, classes.create_mode_estimates(0, 1))
    arguments = values, np.zeros(1), np.ones(1), np.empty((1, len(classes.member_indices))), rng
    seconds = _time_fastest_call(lambda: kernel.draw_theta(*arguments))
    return seconds / len(model.item_category_index)


def _compile_2pl(data_path: str) -> Any:
    from fastirt.items.families import TWO_PL
    from fastirt.model.compiled import CompiledModel
    from fastirt.model.spec import ModelSpec
    from fastirt.readers.responses.reader import read_responses

    responses = read_responses(data_path)
    return CompiledModel(responses, ModelSpec(families=(TWO_PL,) * responses.item_count))


def _time_fastest_call(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=10, repeat=30)) / 10


if __name__ == "__main__":
    print(f"seconds={globals()[sys.argv[1]](*sys.argv[2:])}")
