"""Other programs can read a run file."""

import runpy
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastirt
from tests.integration.sampling_cases import SAMPLING_FUNCTIONS, read_all_draws

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")

LSAT_SCRIPT_PATH = Path(__file__).parents[2] / "scripts/examples/analyze_lsat.py"
EXPECTED_DIMENSIONS = {
    "lsat": {
        "posterior/alpha": ["item"],
        "posterior/a": ["item"],
        "posterior/beta": [],
        "posterior/theta": ["person"],
        "posterior/theta_new": [],
        "posterior/P_theta": ["pattern"],
        "posterior/pattern_probability": ["pattern"],
    },
    "bones": {"posterior/theta": ["person"], "posterior_predictive/grade": ["cell"]},
    "fit marginal": {
        "posterior/slope": ["item"],
        "posterior/guessing": ["item"],
        "posterior/intercept": ["threshold"],
        "posterior/difficulty": ["threshold"],
        "posterior/group_mean": ["group"],
        "posterior/group_sd": ["group"],
        "posterior_persons/theta": ["person"],
    },
}


@pytest.mark.parametrize("case", EXPECTED_DIMENSIONS)
def test_h5py_xarray_and_arviz_open_the_file_with_named_dimensions(tmp_path, case):
    import arviz
    import xarray

    path = tmp_path / "run.h5"
    with SAMPLING_FUNCTIONS[case](iter=40, burn=30, seed=1, out=path) as run:
        draws = read_all_draws(run)
        summary = run.summary()
    with h5py.File(path) as file, xarray.open_datatree(path, engine="h5netcdf") as tree:
        for name, parameter_dimensions in EXPECTED_DIMENSIONS[case].items():
            dimensions = ["chain", "draw", *parameter_dimensions]
            assert [Path(axis[0].name).name for axis in file[name].dims] == dimensions
            assert list(tree[name].dims) == dimensions
            np.testing.assert_array_equal(file[name], draws[tuple(name.split("/"))])
            np.testing.assert_array_equal(tree[name], file[name])
    variable_name = next(iter(EXPECTED_DIMENSIONS[case])).split("/")[1]
    expected = arviz.summary(arviz.from_netcdf(path), var_names=[variable_name], round_to="none")
    actual = summary.take(np.isin(summary["parameter"].tolist(), expected.index))
    assert actual["parameter"].tolist() == list(expected.index)
    np.testing.assert_allclose(actual["ess_bulk"], expected["ess_bulk"], rtol=1e-6)


def test_lsat_analysis_script_reads_a_run(tmp_path, monkeypatch, capsys):
    with fastirt.lsat(iter=200, burn=50, seed=1, out=tmp_path / "run.h5") as run:
        g2 = run.attrs["G2"]
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "run.h5")])
    runpy.run_path(str(LSAT_SCRIPT_PATH))
    output = capsys.readouterr().out
    assert output.splitlines()[3].split()[::4] == ["3", "1.000"]
    assert "The likeliest pattern is 11111" in output
    assert f"G2 = {g2:.2f} on 25" in output
