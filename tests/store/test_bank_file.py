"""A bank file has a run's items, and nothing about its persons."""

import h5py
import numpy as np
import pytest

import fastirt
from fastirt import InputError
from fastirt.store.bank_file import read_bank_file, write_bank_file
from tests.store.support import SHORT_RUN

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


@pytest.fixture
def bank_path(shared_run_path, tmp_path):
    write_bank_file(fastirt.load_bank(shared_run_path), tmp_path / "bank.h5")
    return tmp_path / "bank.h5"


def test_a_bank_file_gives_the_scores_of_its_run(bank_path, shared_run_path, data_path):
    expected_scores = fastirt.score(data_path, shared_run_path)
    np.testing.assert_array_equal(
        fastirt.score(data_path, bank_path)["theta"], expected_scores["theta"]
    )
    with h5py.File(bank_path) as file:
        assert list(file) == ["bank", "checksums"]
    assert data_path.name.encode() not in bank_path.read_bytes()


def test_the_coding_rules_and_the_reference_population_are_stored(data_path, tmp_path):
    bank = fastirt.load_bank(fastirt.fit(data_path, wrong="blank", **SHORT_RUN))
    write_bank_file(bank, tmp_path / "bank.h5")
    stored_bank = read_bank_file(tmp_path / "bank.h5")
    assert stored_bank.coding_rules.wrong == ("blank",)
    assert stored_bank.coding_rules == bank.coding_rules
    assert stored_bank.reference_population == bank.reference_population


def test_a_bank_file_is_not_a_run(bank_path):
    with pytest.raises(InputError, match="is an item bank"):
        fastirt.load(bank_path)


def test_a_damaged_bank_file_is_refused(bank_path):
    with h5py.File(bank_path, "r+") as file:
        file["bank/slope"][3, 0] = 1
    with pytest.raises(InputError, match="bank/slope does not match its checksum"):
        fastirt.load_bank(bank_path)
