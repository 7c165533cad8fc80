"""Execution of tasks on local processes."""

import os
from concurrent.futures import BrokenExecutor
from functools import partial

from fastirt.batch.executors import run_on_processes


def test_crashed_process_fails_only_its_task():
    tasks = {
        "a": partial(abs, -1),
        "crash": partial(os._exit, 1),
        "b": partial(abs, -2),
        "c": partial(abs, -3),
    }
    outcomes = dict(run_on_processes(tasks, 2))
    assert isinstance(outcomes.pop("crash"), BrokenExecutor)
    assert outcomes == {"a": 1, "b": 2, "c": 3}
