"""How --anchor and --release interact with the other options of `fit`."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fastirt
from fastirt.errors import InputError
from fastirt.jobs.fit_request import FitRequest
from fastirt.model.spec import ModelSpec
from fastirt.options.sampling import SamplingSettings
from tests.support.banks import build_bank
from tests.support.cohorts import GRADED_ITEM_TABLE, fit_short_run, simulate_cohort

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")

ANCHOR_OPTIONS = {"anchor": GRADED_ITEM_TABLE, "model": "grm", "categories": "1,2,3,4"}


def simulate_graded_cohort(person_count=300):
    """Return responses from 1 to 4 to the items of `GRADED_ITEM_TABLE` and one new item."""
    anchor_thresholds = zip(*(GRADED_ITEM_TABLE[name] for name in ("b1", "b2", "b3")), strict=True)
    slopes = [*GRADED_ITEM_TABLE["a"], 1.5]
    bank = build_bank(["grm"] * 4, slopes, [*anchor_thresholds, (-1, 0, 1)])
    data = simulate_cohort(bank, person_count, 0.5)
    return {item: data[item].astype(int) + 1 for item in bank.items}


def list_family_names(run):
    return [family.name for family in run.file.model_spec.families]


def test_text_labels_of_the_bank_order_the_responses():
    data = simulate_graded_cohort()
    labels = np.array(["never", "rarely", "often", "always"])
    text_run = fit_short_run(
        {item: labels[column - 1] for item, column in data.items()},
        anchor=GRADED_ITEM_TABLE | {"categories": ["|".join(labels)] * 3},
        model="grm",
    )
    numeric_run = fit_short_run(data, **ANCHOR_OPTIONS)
    assert np.array_equal(text_run.posterior["group_mean"], numeric_run.posterior["group_mean"])


def test_model_option_applies_to_anchors_only_if_the_bank_states_no_model():
    data = simulate_graded_cohort()
    options = {"categories": "1,2,3,4", "iter": 10, "keep_drifted": True}
    with pytest.raises(InputError, match="Pass --model grm"):
        fit_short_run(data, anchor=GRADED_ITEM_TABLE, **options)
    run = fit_short_run(data, anchor=GRADED_ITEM_TABLE, model="3pl,gpcm", **options)
    assert list_family_names(run) == ["gpcm"] * 4
    table_with_model = GRADED_ITEM_TABLE | {"model": ["grm"] * 3}
    run = fit_short_run(data, anchor=table_with_model, model="gpcm", **options)
    assert list_family_names(run) == ["grm", "grm", "grm", "gpcm"]


@pytest.mark.parametrize(
    ("constant_responses", "options", "message"),
    [
        ({"q1": "", "q2": "", "q3": ""}, {}, "no responses to the anchors"),
        ({"q1": 1, "q2": 1, "q3": 1}, {}, "is in the lowest category"),
        ({}, {"items": "q4"}, "--items excludes the anchors"),
        ({}, {"release": "q*"}, "No anchor item remains"),
        ({}, {"release": "q4"}, "--release 'q4' matches none"),
        (
            {},
            {"anchor": GRADED_ITEM_TABLE | {"item": ["x", "y", "z"]}},
            "none of q1, q2, q3, q4 is an item",
        ),
        ({}, {"anchor": None, "fix_anchors": True}, "--fix-anchors needs --anchor"),
        ({}, {"anchor": None, "release": "q1"}, "--release needs --anchor"),
    ],
)
def test_anchors_that_cannot_link_are_rejected(constant_responses, options, message):
    data = simulate_graded_cohort(50)
    data |= {item: [response] * 50 for item, response in constant_responses.items()}
    with pytest.raises(InputError, match=message):
        fit_short_run(data, **ANCHOR_OPTIONS | options)


def test_fixed_3pl_anchor_is_unchanged_and_has_no_diagnostics(run_command):
    Path("bank.csv").write_text("item,a,b,guessing\nitem1,1.7,-0.3,0.15\n")
    run_command("simulate --persons 500 --items 6 --seed 2 --out data.csv")
    output = run_command("fit data.csv --anchor bank.csv --iter 100 --seed 1 --out run.h5").stdout
    rows = [line.split() for line in output.splitlines() if line.startswith("item")][1:]
    assert rows[0] == ["item1", "3pl", "yes", "1.700", "0.000", "-0.300", "0.150"]
    assert [row[1] for row in rows[1:]] == ["3pl"] * 5
    with fastirt.load("run.h5") as run:
        items = run.table("items")
        assert [items[name][0] for name in ("a", "b1", "guessing")] == [1.7, -0.3, 0.15]
        assert not any("item1" in name for name in run.summary()["parameter"].tolist())
        assert np.isfinite(run.summary()["rhat"]).all()


def test_released_anchor_is_estimated_with_the_bank_categories():
    run = fit_short_run(simulate_graded_cohort(), **ANCHOR_OPTIONS, release="q2")
    assert (run.table("items")["a_sd"] > 0).tolist() == [False, True, False, True]
    assert "--release q2" in run.attrs["command"]


def test_fit_request_with_anchors_can_be_pickled():
    bank = fastirt.load_bank(GRADED_ITEM_TABLE, model="grm")
    request = FitRequest(
        model_option="grm",
        base_spec=ModelSpec(()),
        bank=bank,
        settings=SamplingSettings(),
        command="",
        released_items=frozenset(["q1"]),
    )
    assert pickle.loads(pickle.dumps(request)).bank.items == bank.items
