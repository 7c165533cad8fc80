import subprocess
import sys
from dataclasses import fields

import pytest

import fastirt
from fastirt.analysis.export import TABLE_SPECS
from fastirt.options.export import TableOptions
from tests.support.surveys import fit_quickly


@pytest.fixture(scope="module")
def run():
    return fit_quickly(fastirt.simulate(persons=100, items=5, blank=0.1, seed=1), iter=20)


def test_registry_uses_exactly_the_declared_options():
    used_names = {name for spec in TABLE_SPECS.values() for name in spec.option_names}
    assert used_names | {"threads"} == {field.name for field in fields(TableOptions)}


@pytest.mark.parametrize("spec", TABLE_SPECS.values(), ids=list(TABLE_SPECS))
def test_table_accepts_only_its_listed_options(run, spec):
    option_values = {"scale": "T", "cut": 50, "level": 0.9, "values": 2, "persons": "1"}
    for option_name, value in option_values.items():
        if option_name in spec.option_names:
            assert len(run.table(spec.name, **{option_name: value}))
        else:
            with pytest.raises(fastirt.InputError, match=f"--{option_name} does not apply"):
                run.table(spec.name, **{option_name: value})


def test_registry_does_not_import_numpy():
    code = "import sys, fastirt.analysis.export; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_imputation_table_of_a_fit_names_the_score_command(run):
    with pytest.raises(fastirt.InputError, match=r"no imputed responses.*fastirt score"):
        run.table("imputed")
