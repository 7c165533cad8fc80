"""What a run passes on to the tables that are derived from it."""

import stat
from pathlib import Path

import numpy as np
import pytest

import fastirt
from tests.support.surveys import fit_quickly


def test_exported_plausible_values_keep_their_weights():
    responses = fastirt.simulate(persons=200, items=6, seed=1)
    weights = np.where(responses.theta > 0, 3.0, 1.0)
    run = fit_quickly(responses.columns | {"w": weights}, weight="w", iter=40)
    pooled_table = fastirt.pool(run.table("plausible"))
    assert pooled_table["estimate"] == pytest.approx(fastirt.pool(run)["estimate"])


@pytest.mark.parametrize(
    "command_line",
    ["compare a.h5 b.h5 --out out.csv", "simulate --bank a.h5 --true-items out.csv"],
)
def test_outputs_of_a_private_run_are_private(run_command, command_line):
    responses = fastirt.simulate(persons=60, items=5, seed=1)
    for name, model in [("a.h5", "2pl"), ("b.h5", "1pl")]:
        fit_quickly(responses, model=model, iter=40, out=name).close()
    Path("a.h5").chmod(0o600)
    run_command(command_line)
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o600
