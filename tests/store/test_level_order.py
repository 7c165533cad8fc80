"""A stored latent regression keeps its order of factor levels, and so its base level.

The fixture is a format 1 run from the release that sorted levels alphabetically, with wave10 before
wave2. `resumed-coef.csv` holds that release's draws after `fastirt resume fit.h5 --iter 20`.
"""

import shutil

import numpy as np
import pytest

import fastirt
from tests.store.support import FIXTURE_DIRECTORY, SHORT_RUN, read_csv_rows

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")

RUN_PATH = FIXTURE_DIRECTORY / "format-1" / "level-order" / "fit.h5"
DATA_PATH = RUN_PATH.with_name("data.csv")
STORED_NAMES = ["wave=wave2", "wave=wave3", "site=s1", "site=s10", "site=s2"]


def test_a_new_fit_sorts_levels_in_natural_order():
    with fastirt.fit(DATA_PATH, items="item*", regress="wave,site:base=s9", **SHORT_RUN) as run:
        names = run.posterior.labels("coef").tolist()
    assert names == ["wave=wave3", "wave=wave10", "site=s1", "site=s2", "site=s10"]


def test_stored_coefficients_apply_to_the_levels_that_they_name():
    rows = read_csv_rows(DATA_PATH)
    columns_and_levels = [name.split("=") for name in STORED_NAMES]
    design = np.array([[row[key] == level for key, level in columns_and_levels] for row in rows])
    with fastirt.load(RUN_PATH) as run:
        assert run.posterior.labels("coef").tolist() == STORED_NAMES
        variables = {name: run.posterior[name][0] for name in ("group_mean", "group_sd", "coef")}
        latent = run.posterior_view.compiled_model.latent
        means, _ = latent.compute_person_parameters(variables, np.arange(len(rows)))
    expected = variables["group_mean"] + variables["coef"] @ (design - design.mean(axis=0)).T
    np.testing.assert_allclose(means, expected, atol=1e-12)


def test_resume_gives_the_draws_of_the_release_that_wrote_the_run(tmp_path):
    path = shutil.copy(RUN_PATH, tmp_path)
    fastirt.resume(path, iter=15).close()
    with fastirt.resume(path, iter=20) as run:
        assert run.posterior.labels("coef").tolist() == STORED_NAMES
        draws = run.posterior["coef"].reshape(-1, len(STORED_NAMES))
    expected = np.loadtxt(RUN_PATH.with_name("resumed-coef.csv"), delimiter=",", skiprows=1)
    np.testing.assert_allclose(draws, expected, rtol=0, atol=1e-6)  # rounding depends on the CPU
