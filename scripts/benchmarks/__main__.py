"""Time fastirt and other programs, as whole processes, and print Markdown tables.

    scripts/benchmarks/peers/setup.sh PEERS
    python -m scripts.benchmarks targets --peers PEERS --data DATA
    python -m scripts.benchmarks 'shapes/fit/*' --no-peers

The suite `targets` has each figure that fastirt aims for. The suite `shapes` runs every command and
its Python equivalent on new data of various shapes, at one and ten times the size. The benchmarks
need Linux and fastirt[test].
"""

import argparse
import json
import secrets
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

from scripts.benchmarks import shapes, targets
from scripts.benchmarks.context import FAILED, SKIPPED, BenchmarkContext, Cost, MissingDataError
from scripts.benchmarks.results import Row, format_header, format_row

CASES = {f"targets/{name}": case for name, case in targets.CASES.items()}
CASES |= {f"shapes/{name}": case for name, case in shapes.CASES.items()}


def resolve_path(text: str) -> Path:
    return Path(text).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", default=["*"], help="suites, cases or globs (default: all)")
    add("--list", action="store_true", help="print the names of the cases, and run nothing")
    add("--peers", type=resolve_path, help="the directory that peers/setup.sh installed into")
    add("--no-peers", action="store_true", help="run only fastirt")
    add("--data", type=resolve_path, help="the directory of real data sets")
    add("--inputs", type=resolve_path, help="cache the simulated files in this directory")
    add("--json", type=Path, help="also append the rows to this file, as JSON lines")
    add("--quick", action="store_true", help="small, short runs that only show that a case works")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="for shapes (default: random)")
    add("--repeats", type=int, default=3, help="of a short process; the median counts (default: 3)")
    add("--limit", type=int, default=900, help="CPU seconds for one process (default: 900)")
    options = parser.parse_args()
    for pattern in options.cases:
        if not find_cases(pattern):
            parser.error(f"no case matches {pattern!r}; --list prints their names")
    for directory in (options.peers, options.data):
        if directory and not directory.is_dir():
            parser.error(f"{directory} is not a directory")
    return options


def find_cases(pattern: str) -> list[str]:
    """Match `pattern` against any consecutive components of a name: `shapes`, `fit/3pl`."""
    return [name for name in CASES if fnmatchcase(f"/{name}/", f"*/{pattern}/*")]


def run_case(name: str, context: BenchmarkContext) -> Iterator[Row]:
    try:
        yield from CASES[name](context)
    except MissingDataError as error:
        yield {"result": SKIPPED, "note": str(error)}
    except Exception as error:  # A failed case must not prevent the remaining cases.
        traceback.print_exc()
        yield {"result": FAILED, "note": repr(error)}


def format_json_line(row: Row) -> str:
    """Serialize `row`, with NaN as null."""
    cells = {key: asdict(cell) if isinstance(cell, Cost) else cell for key, cell in row.items()}
    return json.dumps(json.loads(json.dumps(cells), parse_constant=lambda _: None))


def run_cases(names: list[str], context: BenchmarkContext, json_path: Path | None) -> Counter[str]:
    """Print the rows of the cases `names`, and count the rows by result."""
    result_counts = Counter[str]()
    columns: list[str] = []
    with json_path.open("a") if json_path else nullcontext() as json_file:
        for name in names:
            for case_row in run_case(name, context):
                row: Row = {"case": name.partition("/")[2], **case_row}
                if not row.keys() <= set(columns):
                    columns = list(row)
                    print(f"\n{format_header(row)}")
                print(format_row({column: row.get(column, "") for column in columns}), flush=True)
                result_counts[str(row["result"]) or "measured"] += 1
                if json_file:
                    metadata: Row = {"case": name, "seed": context.seed, "quick": context.is_quick}
                    print(format_json_line(row | metadata), file=json_file, flush=True)
    return result_counts


def main() -> int:
    options = parse_options()
    names = list(dict.fromkeys(name for pattern in options.cases for name in find_cases(pattern)))
    if options.list:
        print(*names, sep="\n")
        return 0
    print("A process is given as CPU s / wall s / peak MB, on one core unless the row says two.")
    print(f"The seed of `shapes` is {options.seed}.")
    if options.quick:
        print("This is a quick run: its figures and results are not meaningful.")
    with tempfile.TemporaryDirectory() as working_directory:
        context = BenchmarkContext(
            working_directory=Path(working_directory),
            input_directory=options.inputs or Path(working_directory),
            peer_directory=None if options.no_peers else options.peers,
            data_directory=options.data,
            seed=options.seed,
            is_quick=options.quick,
            repeat_count=options.repeats,
            cpu_limit=options.limit,
        )
        context.input_directory.mkdir(parents=True, exist_ok=True)
        result_counts = run_cases(names, context, options.json)
    print(f"\n{', '.join(f'{count} {result}' for result, count in result_counts.items())}.")
    return int(FAILED in result_counts)


if __name__ == "__main__":
    sys.exit(main())
