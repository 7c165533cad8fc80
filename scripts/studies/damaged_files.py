"""Zero a random block of a run file, and check that it is refused or gives the same results.

    python -m scripts.studies.damaged_files --files 200

Each damaged copy is read in its own process, so that a crash or a hang is counted. Every operation
opens the file anew, so none relies on another's checks. The exit status is 1 if any copy gives
another result, an unexpected exception, a crash or a hang.
"""

import argparse
import hashlib
import multiprocessing
import os
import random
import shutil
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import fastirt
from fastirt.store.bank_file import write_bank_file

BLOCK_SIZES = (1, 8, 64, 512, 4096)
TIMEOUT_SECONDS = 60
SHORT_RUN = {"iter": 60, "chains": 2, "seed": 1, "threads": 1}
REFUSED = "refused"
UNCHANGED = "same results"


def write_files(output_directory: Path) -> list[Path]:
    """Write a calibration, a linked one, an interrupted one, a run on fixed items and a bank."""

    def interrupt(stage: str, completed_count: int, planned_count: int) -> None:
        if stage == "sampling":
            raise KeyboardInterrupt

    table = fastirt.simulate(persons=200, items=8, model="2pl,grm", grades=3, blank=0.1, seed=1)
    rows = np.arange(200)
    columns = {"group": np.where(rows % 2, "a", "b"), "x": rows % 7, "weight": 1 + rows % 3}
    options = SHORT_RUN | {"items": "item*", "burn": 40, "keep_theta": 10}
    with chdir(output_directory), warnings.catch_warnings(action="ignore"):
        fastirt.Table(table.columns | columns).to_csv("data.csv")
        with fastirt.fit("data.csv", out="fit.h5", **options) as run:
            write_bank_file(run.posterior_view.bank, "bank.h5")
        linked_options = {"group": "group", "regress": "x", "weight": "weight", "release": "item1"}
        fastirt.fit(
            "data.csv", anchor="bank.h5", out="link.h5", **options, **linked_options
        ).close()
        fastirt.score("data.csv", "bank.h5", out="score.h5", **SHORT_RUN | {"iter": 20})
        with suppress(KeyboardInterrupt):
            fastirt.fit("data.csv", out="stopped.h5", progress=interrupt, **options)
    return sorted(output_directory.glob("*.h5*"))


def read_draws(run: fastirt.Run) -> object:
    groups = (run.posterior, run.posterior_persons, run.posterior_predictive)
    return [(name, draws[name], draws.get_axis_labels(name)) for draws in groups for name in draws]


def read_resumed_draws(path: Path) -> object:
    # The copy keeps the damaged file as it is for the other operations.
    copy_path = shutil.copy(path, tempfile.mkdtemp(dir=path.parent))
    with fastirt.resume(copy_path, iter=70, threads=1) as run:
        return read_draws(run)


def list_operations(path: Path) -> dict[str, Callable[[], object]]:
    def apply_to_run(function: Callable[[fastirt.Run], object]) -> Callable[[], object]:
        def operation() -> object:
            with fastirt.load(path) as run:
                return function(run)

        return operation

    def read_bank() -> object:
        bank = fastirt.load_bank(path)
        parameters = [(entry.packed, entry.mean, entry.sd) for entry in (bank.point, bank.draws)]
        return bank.items, bank.family_names, bank.category_labels, bank.coding_rules, parameters

    if path.name == "bank.h5":
        return {"bank": read_bank}
    return {
        "bank": read_bank,
        "summary": apply_to_run(lambda run: str(run).replace(str(path), "RUN")),
        "attributes": apply_to_run(lambda run: run.attrs),
        "draws": apply_to_run(read_draws),
        "persons": apply_to_run(lambda run: run.table("persons").columns),
        "resume": lambda: read_resumed_draws(path),
    }


def convert_to_plain_values(value: object) -> object:
    """Return `value` without arrays, so that its `repr` is complete."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind in "TU" else (value.shape, value.tobytes())
    return list(map(convert_to_plain_values, value)) if isinstance(value, list | tuple) else value


def compute_results(path: Path) -> dict[str, str]:
    """Return a hash of each operation's result on `path`, or `REFUSED`."""
    results = {}
    for name, operation in list_operations(path).items():
        try:
            with warnings.catch_warnings(action="ignore"):
                text = repr(convert_to_plain_values(operation()))
            results[name] = hashlib.sha256(text.encode()).hexdigest()
        except fastirt.InputError as error:
            is_one_message = "\n" not in str(error) and path.name.partition(".")[0] in str(error)
            results[name] = REFUSED if is_one_message else f"unclear message: {error}"
    return results


def classify_results(results: dict[str, str], expected_results: dict[str, str]) -> str:
    for name, result in results.items():
        if result not in (REFUSED, expected_results[name]):
            return f"different {name}: {result}"
    return REFUSED if REFUSED in results.values() else UNCHANGED


def write_damaged_copy(path: Path, output_directory: Path, rng: random.Random) -> tuple[Path, str]:
    """Zero a block of `path` that is not zero already. Return the copy and the block's position."""
    image = bytearray(path.read_bytes())
    size = rng.choice(BLOCK_SIZES)
    while not any(image[(offset := rng.randrange(len(image) - size)) : offset + size]):
        pass
    image[offset : offset + size] = bytes(size)
    copy_path = output_directory / path.name
    copy_path.write_bytes(image)
    return copy_path, f"{path.name}, {size} bytes at {offset}"


def send_outcome(connection: Connection, path: Path, expected_results: dict[str, str]) -> None:
    connection.send(classify_results(compute_results(path), expected_results))


def classify_in_child_process(path: Path, expected_results: dict[str, str]) -> str:
    context = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send_outcome, args=(sender, path, expected_results))
    process.start()
    process.join(TIMEOUT_SECONDS)
    if process.is_alive():
        process.kill()
        return "hang"
    return receiver.recv() if process.exitcode == 0 else f"crash with status {process.exitcode}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=200, help="the number of damaged copies")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as directory:
        expected_results = {path: compute_results(path) for path in write_files(Path(directory))}
        assert all(REFUSED not in results.values() for results in expected_results.values())
        for _ in range(arguments.files):
            path = rng.choice(list(expected_results))
            with tempfile.TemporaryDirectory() as copy_directory:
                copy_path, description = write_damaged_copy(path, Path(copy_directory), rng)
                outcome = classify_in_child_process(copy_path, expected_results[path])
            outcomes[outcome] += 1
            if outcome not in (REFUSED, UNCHANGED):
                print(f"{description}: {outcome}", flush=True)
    print(", ".join(f"{outcome}: {count}" for outcome, count in outcomes.most_common()))
    raise SystemExit(bool(outcomes.keys() - {REFUSED, UNCHANGED}))


if __name__ == "__main__":
    main()
