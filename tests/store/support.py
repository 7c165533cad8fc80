"""Options, paths and functions that the tests of run files share."""

import csv
import os
import sys
from pathlib import Path

import h5py
import pytest

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "run_files"
SHORT_RUN = {"iter": 30, "burn": 20, "chains": 2, "seed": 1}
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX")


def list_file_names(directory="."):
    return sorted(os.listdir(directory))


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def call_once_while_sampling(action):
    """Return a progress callback that calls `action` after the first batch of draws."""
    pending_actions = [action]

    def report_progress(stage, completed_count, planned_count):
        if stage == "sampling" and pending_actions:
            pending_actions.pop()()

    return report_progress


def remove_checksums(path):
    """Make the run `path` a file of format 1, so that only its structure is validated."""
    with h5py.File(path, "r+") as file:
        file.attrs.modify("format_version", 1)
        del file["checksums"]


def raise_interrupt():
    raise KeyboardInterrupt
