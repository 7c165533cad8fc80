"""Validation and atomic replacement of output files."""

import os
import threading

import pytest

from fastirt.errors import InputError
from fastirt.table.table import Table
from fastirt.utils.output_paths import FileFormat, OutputTarget, open_atomic_output


def test_existing_file_is_replaced_only_with_force(tmp_path):
    path = tmp_path / "scores.csv"
    Table({"x": [1]}).to_csv(path)
    path.chmod(0o600)
    with pytest.raises(InputError, match="--force"):
        Table({"x": [2]}).to_csv(path)
    assert path.read_text() == "x\n1\n"
    Table({"x": [2]}).to_csv(path, force=True)
    assert path.read_text() == "x\n2\n"
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("write_error", "expected_error_type"),
    [(OSError(28, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_failed_write_leaves_only_the_original_file(tmp_path, write_error, expected_error_type):
    path = tmp_path / "scores.csv"
    path.write_text("old")

    def write_partial_file():
        with open_atomic_output(path, overwrite=True) as temporary_path:
            temporary_path.write_text("partial")
            raise write_error

    with pytest.raises(expected_error_type):
        write_partial_file()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"scores.csv": "old"}


def test_unwritable_paths_are_rejected(tmp_path):
    cases = [(tmp_path, "is a directory"), (tmp_path / "no" / "x.csv", "no directory")]
    for path, message in cases:
        with pytest.raises(InputError, match=message):
            Table({"x": [1]}).to_csv(path, force=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_written_and_not_replaced(tmp_path):
    pipe_path = tmp_path / "pipe"
    os.mkfifo(pipe_path)
    threading.Thread(target=Table({"x": [1]}).to_csv, args=[pipe_path], daemon=True).start()
    assert pipe_path.read_text() == "x\n1\n"
    assert pipe_path.is_fifo()


def test_input_is_not_overwritten_under_another_name(tmp_path):
    input_path = tmp_path / "responses.csv"
    input_path.write_text("x\n1\n")
    link_path = tmp_path / "link.csv"
    link_path.hardlink_to(input_path)
    OutputTarget(link_path, overwrite=True, input_paths=[None, {"x": [1]}]).validate()
    with pytest.raises(InputError, match="one of the inputs"):
        OutputTarget(link_path, overwrite=True, input_paths=[input_path]).validate()


@pytest.mark.parametrize("name", ["scores.h5", "scores.XLSX", "scores.csv.gz"])
def test_suffix_of_another_format_is_rejected(tmp_path, name):
    with pytest.raises(InputError, match=r"scores\.csv\.$"):
        OutputTarget(tmp_path / name).validate(FileFormat.CSV)
