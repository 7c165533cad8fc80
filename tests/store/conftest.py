import shutil
from pathlib import Path

import pytest

import fastirt
from tests.store.support import SHORT_RUN


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"
    fastirt.simulate(persons=80, items=5, model="2pl,grm", grades=3, blank=0.1, seed=1).to_csv(path)
    return path


@pytest.fixture(scope="module")
def shared_run_path(data_path):
    """A finished fit, which tests must not modify."""
    path = data_path.with_name("fit.h5")
    fastirt.fit(data_path, keep_theta=3, out=path, **SHORT_RUN).close()
    return path


@pytest.fixture
def run_path(shared_run_path, tmp_path):
    """A copy of the finished fit in `tmp_path`."""
    return Path(shutil.copy(shared_run_path, tmp_path))
