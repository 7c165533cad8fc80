"""The parameter files of flexMIRT, py-irt and Winsteps. All values are invented."""

import io
import json

import numpy as np
import pytest

import fastirt
from fastirt.errors import DataWarning, InputError
from fastirt.readers.banks.reader import read_bank
from tests.readers.banks.helpers import BANK_DIRECTORY, compute_scores

FLEXMIRT_TEXT = (BANK_DIRECTORY / "flexmirt-prm.txt").read_text()
WINSTEPS_TEXT = (BANK_DIRECTORY / "winsteps_ifile.txt").read_text()
PY_IRT_DOCUMENT = {
    "ability": [-1.0, 0.5, 2.0],
    "diff": [-0.5, 1.0],
    "disc": [2.0, 1.5],
    "lambdas": [0.2, 0.1],
    "irt_model": "3pl",
    "item_ids": {"1": "q", "0": "p"},
    "subject_ids": {"0": "x", "1": "y", "2": "z"},
}


def read_json(document):
    return read_bank(io.StringIO(json.dumps(document, indent=1)))


def test_flexmirt_items_and_population_are_converted():
    bank = read_bank(io.StringIO(FLEXMIRT_TEXT.replace("\n", "\r\n")))
    assert bank.items == ("v1", "v2", "v3", "v4")
    assert bank.family_names == ("2pl", "3pl", "grm", "gpcm")
    assert bank.point.slope[0].tolist() == [1.2, 1.5, 0.9, 1.1]
    # The contrasts 0.3, 0.5 give the three categories the intercepts 0, 0.3 + 0.5 and 2 * 0.3.
    assert bank.point.intercept[0] == pytest.approx([0.4, -0.6, 1, -0.5, 0.8, -0.2])
    assert bank.point.guessing[0] == pytest.approx([0, 0.2, 0, 0])
    assert (bank.point.mean[0], bank.point.sd[0]) == (0.25, 1.5)


def test_flexmirt_histogram_and_further_groups_are_reported():
    text = FLEXMIRT_TEXT.replace("0\t0.25\t2.25", "1\t3\t6.0\t0.5\t4.0\t0.2\t0.6\t0.2")
    with pytest.warns(DataWarning, match="empirical histogram"):
        assert read_bank(io.StringIO(text)).point.sd[0] == 2
    second_group = "1\tv1\t2\t1\t2\t2\t0.4\t1.2\n0\tGroup2\t2\t1\t0\t1.0\t1.0\n"
    with pytest.warns(DataWarning, match="2 groups"):
        bank = read_bank(io.StringIO(FLEXMIRT_TEXT + second_group))
    assert (bank.item_count, bank.point.mean[0]) == (4, 0.25)


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("v1\t1\t1", "v1\t1\t2", "line 1: found 2 factors"),
        ("\t0.9\n", "\n", "line 3, item 'v3'"),
        ("\t1.0\t0.0\t", "\t1.0\t0.2\t", "nominal item"),
        ("0\tGroup1\t1\t1\t0\t0.25\t2.25\n", "", "no group line"),
        ("2.25", "-1", "positive variance"),
        ("1.5", "one", "line 2: 'one'"),
    ],
)
def test_invalid_flexmirt_file_is_refused(old_text, new_text, message):
    with pytest.raises(InputError, match=message):
        read_bank(io.StringIO(FLEXMIRT_TEXT.replace(old_text, new_text)))


def test_py_irt_items_are_converted():
    bank = read_json(PY_IRT_DOCUMENT)
    assert bank.items == ("p", "q")
    assert bank.point.packed[0] == pytest.approx([2, 1.5, 1, -1.5, np.log(0.2), np.log(0.1)])
    assert "from py-irt's abilities" in repr(bank)


def test_py_irt_population_is_corrected_for_shrinkage():
    rng = np.random.default_rng(1)
    theta = rng.normal(1, 1.5, 2000)
    difficulty = np.linspace(-1, 3, 8)
    responses = rng.random((len(theta), 8)) < 1 / (1 + np.exp(difficulty - theta[:, None]))
    options = {"model": "rasch", "prior": "theta=normal(1,1.5)"}
    ability = compute_scores(responses.astype(int), {"b": difficulty}, **options)[:, 0]
    document = {"ability": ability.tolist(), "diff": difficulty.tolist(), "irt_model": "1pl"}
    bank = read_json(document | {"item_ids": dict(enumerate("abcdefgh"))})
    tolerance = 3 * 1.5 / np.sqrt(len(theta))
    assert ability.std() < 1.5 - 2 * tolerance
    assert [bank.point.mean[0], bank.point.sd[0]] == pytest.approx([1, 1.5], abs=tolerance)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"irt_model": "4pl"}, "upper asymptote"),
        ({"irt_model": "multidim_2pl"}, "irt_model is 'multidim_2pl'"),
        ({"irt_model": "2pl"}, "has no 'lambdas'"),
        ({"diff": [0.5]}, "differ in length"),
        ({"disc": [[1.0], [2.0]]}, "disc must be a list"),
        ({"item_ids": {"0": "p", "2": "q"}}, "item_ids must map"),
        ({"ability": []}, "no abilities"),
    ],
)
def test_invalid_py_irt_file_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        read_json(PY_IRT_DOCUMENT | changes)


def test_winsteps_item_file_is_read_without_its_unmeasured_items():
    with pytest.warns(DataWarning, match="left out 1 item .*: q3"):
        bank = read_bank(io.StringIO(WINSTEPS_TEXT))
    assert bank.items == ("q1", "second item", "q4")
    assert bank.family_names == ("rasch",) * 3
    assert bank.difficulty.tolist() == [-1.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q,0.5,40,90,0.2,1", "polytomous"),
        ("q,0.5,40,20,0.35,2", "weight"),
        ("q,55,40,20,3.5,1", "not in logits.*--scaling-constant"),
    ],
)
def test_winsteps_item_that_is_not_a_binary_rasch_item_in_logits_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        read_bank(io.StringIO(f"NAME,MEASURE,COUNT,SCORE,MODLSE,WEIGHT\n{row}\n"))


def test_rescaled_winsteps_measures_give_rescaled_scores():
    table = io.StringIO("NAME,MEASURE,COUNT,SCORE,MODLSE\np,55,40,20,3.5\nq,40,40,30,3.9\n")
    bank = fastirt.load_bank(table, scaling_constant=0.1, prior="theta=normal(50,10)")
    logit_bank = {"item": ["p", "q"], "b": [0.5, -1]}
    data = {"p": [0, 1], "q": [1, 1]}
    expected = compute_scores(data, logit_bank, model="rasch", prior="theta=normal(0,1)")
    assert compute_scores(data, bank) == pytest.approx([50, 0] + 10 * expected, abs=1e-3)
