"""The program as a separate process: its imports and its standard streams."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.constants import SHORT_RUN


def list_imported_modules(arguments):
    code = (
        "import sys; from fastirt.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments.split()], capture_output=True, text=True, check=True
    )
    return set(result.stdout.splitlines()[-1].split())


@pytest.mark.usefixtures("response_file")
@pytest.mark.parametrize("arguments", ["lsat", "bones", "fit responses.csv"])
def test_common_commands_avoid_slow_imports(arguments):
    modules = list_imported_modules(f"{arguments} {SHORT_RUN}")
    assert "h5py" in modules
    assert not modules & {"scipy", "pandas", "matplotlib", "xarray", "arviz_stats", "tqdm"}


def test_help_does_not_import_numpy():
    assert "numpy" not in list_imported_modules("--help")


def test_name_that_the_output_encoding_lacks_is_escaped(tmp_path):
    """On Windows, output that goes to a file or a pipe is in the local code page."""
    path = tmp_path / "a.csv"
    path.write_text("问1,问2\n0,1\n1,0\n1,1\n", encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "-m", "fastirt", "check", path],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"Items: \u95ee1, \u95ee2" in result.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_disk_on_standard_output_is_reported_in_one_line():
    arguments = [sys.executable, "-m", "fastirt", "simulate", "--persons", "5", "--seed", "1"]
    with open("/dev/full", "w") as full_device:
        result = subprocess.run(
            arguments, stdout=full_device, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (result.returncode, result.stderr) == (2, "Error: No space left on device.\n")
