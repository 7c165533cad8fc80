"""Read seeded mutations of small valid files. Any exception but `InputError` is a finding.

    scripts/maintenance/sanitize.sh --fuzz delimited --seconds 600
    python -m scripts.maintenance.fuzz_parsers bugs --seconds 10

The input of each distinct finding is kept in the output directory. If the process crashes, the
input that it was reading is left there as TARGET-current.
"""

import argparse
import io
import random
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from fastirt.errors import InputError
from fastirt.examples import bugs_data
from scripts.maintenance.fuzz_samples import (
    BANK_OPTIONS,
    BANK_PATH_LISTS,
    BUGS_INITS_SAMPLES,
    FRAGMENTS,
    KEY_SAMPLES,
    KEYED_RESPONSES,
    RANDOM_OPTIONS,
    RESPONSE_SAMPLES,
)

MAX_INPUT_BYTES = 20_000
MAX_CASE_SECONDS = 5  # of CPU time; a small input that takes longer is a finding
TOKEN_PATTERN = re.compile(rb"[\w.]+|.", re.DOTALL)


class Case(NamedTuple):
    """The `content` of a file, and a function that reads a file of its kind with `options`."""

    content: bytes
    read_file: Callable[..., object]
    options: dict[str, Any]


def mutate_sequence(generator: random.Random, parts: list[bytes]) -> None:
    """Delete, repeat, move, replace or insert some of `parts`, in place."""
    start = generator.randrange(len(parts) + 1)
    end = start + generator.choice([1, 1, 1, 2, 5])
    match generator.randrange(6):
        case 0:
            del parts[start:end]
        case 1:
            parts[start:end] *= generator.choice([2, 2, 3, 300])
        case 2:
            parts[start:end] = generator.sample(parts, min(len(parts), end - start))
        case 3:
            parts[start:end] = [generator.choice(FRAGMENTS)]
        case 4:
            parts.insert(start, generator.choice(FRAGMENTS))
        case _:
            old_part = parts[start - 1] if parts else b""
            new_part = generator.choice(FRAGMENTS)
            parts[:] = [new_part if part == old_part else part for part in parts]


def mutate_content(generator: random.Random, content: bytes) -> bytes:
    """Return `content` after a few mutations of its bytes, tokens or lines."""
    for _ in range(generator.choice([1, 1, 1, 2, 2, 4, 8])):
        position = generator.randrange(len(content) + 1)
        choice = generator.random()
        if choice < 0.05:
            content = content[:position]
        elif choice < 0.15:
            content = content[:position] + generator.randbytes(1) + content[position + 1 :]
        else:
            parts = content.splitlines(True) if choice < 0.35 else TOKEN_PATTERN.findall(content)
            mutate_sequence(generator, parts)
            content = b"".join(parts)[:MAX_INPUT_BYTES]
    return content


def read_response_file(path: Path, **options: Any) -> None:
    """Read the responses at `path`, and assert that their arrays are consistent."""
    from fastirt.options.data import DataOptions
    from fastirt.readers.responses.reader import read_responses

    responses = read_responses(path, DataOptions(**options))
    assert len(responses.person_ids) == len(responses.response_counts)
    assert (responses.category_index < responses.category_counts[responses.item_index]).all()


def read_key_file(path: Path) -> None:
    """Score fixed responses with the key at `path`."""
    from fastirt.options.data import DataOptions
    from fastirt.readers.responses.reader import read_responses

    read_responses(io.StringIO(KEYED_RESPONSES), DataOptions(key=path, missing="blank"))


def draw_delimited_case(generator: random.Random) -> Case:
    """Draw a response file with its options, or an answer key."""
    if generator.random() < 0.15:
        return Case(generator.choice(KEY_SAMPLES).encode(), read_key_file, {})
    text, options = generator.choice(RESPONSE_SAMPLES)
    if generator.random() < 0.3:
        options = options | generator.choice(RANDOM_OPTIONS)
    return Case(text.encode(), read_response_file, options)


def draw_bank_case(generator: random.Random) -> Case:
    """Draw an item table with its options."""
    from fastirt.readers.banks.reader import read_bank

    path = generator.choice(generator.choice(BANK_PATH_LISTS))
    return Case(path.read_bytes(), read_bank, generator.choice(BANK_OPTIONS))


def draw_bugs_case(generator: random.Random) -> Case:
    """Draw the data or the initial values of a BUGS example."""
    file_name, read_file = generator.choice(
        [("lsat.data.txt", bugs_data.read_lsat_data), ("bones.data.txt", bugs_data.read_bones_data)]
    )
    if generator.random() < 0.7:
        return Case(files("fastirt.examples").joinpath(file_name).read_bytes(), read_file, {})
    content = generator.choice(BUGS_INITS_SAMPLES[file_name]).encode()
    if read_file is bugs_data.read_lsat_data:
        return Case(content, bugs_data.read_lsat_inits, {"data": read_file()})
    return Case(content, bugs_data.read_bones_inits, {"data": read_file()})


TARGETS = {"delimited": draw_delimited_case, "banks": draw_bank_case, "bugs": draw_bugs_case}


def run_case(case: Case, path: Path) -> str:
    """Read `case` from `path`, and return "read" or "refused". A finding raises an exception."""
    unraisable_errors: list[Any] = []  # a kernel's failed bounds check
    start_time = time.process_time()
    original_hook = sys.unraisablehook
    sys.unraisablehook = unraisable_errors.append
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", RuntimeWarning)
            case.read_file(path, **case.options)
        outcome = "read"
    except InputError:
        outcome = "refused"
    finally:
        sys.unraisablehook = original_hook
    if unraisable_errors:
        raise unraisable_errors[0].exc_value
    if time.process_time() - start_time > MAX_CASE_SECONDS:
        raise TimeoutError(f"reading took over {MAX_CASE_SECONDS} CPU seconds")
    return outcome


def fuzz_target(target: str, seed: int, seconds: float, output_directory: Path) -> Counter[str]:
    """Fuzz `target` for `seconds` of CPU time, and count the cases by outcome."""
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"{target}-current"
    generator = random.Random(seed)
    outcomes = Counter[str]()
    locations = set()
    end_time = time.process_time() + seconds
    while time.process_time() < end_time:
        case = TARGETS[target](generator)
        path.write_bytes(mutate_content(generator, case.content))
        try:
            outcomes[run_case(case, path)] += 1
        except Exception as error:
            outcomes["failed"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (location := (type(error), frame.filename, frame.lineno)) not in locations:
                locations.add(location)
                finding_path = path.copy(path.with_name(f"{target}-{seed}-{outcomes.total()}"))
                print(f"FINDING {finding_path} {case.options!s:.200}", flush=True)
                traceback.print_exception(error, limit=-4)
        if outcomes.total() % 10_000 == 0:
            print(f"{end_time - time.process_time():.0f} s left: {dict(outcomes)}", flush=True)
    path.unlink(missing_ok=True)
    return outcomes


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments`, and return 1 if there was a finding."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600, help="CPU time (default 600)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="for the findings")
    options = parser.parse_args(arguments)
    outcomes = fuzz_target(options.target, options.seed, options.seconds, options.out)
    print(f"{options.target}, seed {options.seed}, {options.seconds:g} CPU s: {dict(outcomes)}")
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
