"""The fuzzer, and the inputs on which it found faults."""

import random
import time

import pytest

from fastirt.errors import InputError
from fastirt.examples.bugs_parser import parse_bugs_list
from scripts.maintenance import fuzz_parsers


@pytest.mark.parametrize("target", fuzz_parsers.TARGETS)
def test_mutated_samples_are_read_or_refused(tmp_path, target):
    generator = random.Random(1)
    path = tmp_path / "case"
    for _ in range(80):
        case = fuzz_parsers.TARGETS[target](generator)
        path.write_bytes(fuzz_parsers.mutate_content(generator, case.content))
        assert fuzz_parsers.run_case(case, path) in ("read", "refused")


def test_other_exception_is_a_finding(tmp_path, monkeypatch):
    case = fuzz_parsers.Case(b"1,0", lambda path: [][0], {})
    monkeypatch.setitem(fuzz_parsers.TARGETS, "bugs", lambda generator: case)
    assert fuzz_parsers.main(["bugs", "--seconds", "0.05", "--out", str(tmp_path)]) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["bugs-1-1"]


def test_long_run_of_digits_takes_linear_time():
    start_time = time.process_time()
    with pytest.raises(InputError, match="expected a number"):
        parse_bugs_list(f"list(a = {'9' * 50_000}x)", "list")
    assert time.process_time() - start_time < 2
