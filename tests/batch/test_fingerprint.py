"""Fingerprints are stored in run files, so they must not change between versions."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest

import fastirt
from fastirt.batch.fingerprint import HASHED_KEYS, compute_fingerprint
from fastirt.batch.manifest import StudyManifest
from fastirt.store.added_fields import ADDED_FIELDS

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")

BANK = "item,model,a,b1\nq1,2pl,1,-0.5\nq2,2pl,2,0.25\nq3,2pl,0.5,1\n"


def write_inputs():
    """Write every pattern of four items, with sum scores more dispersed than by chance."""
    rows = ["site,sex,age,n,w,q1,q2,q3,q4"]
    for pattern in range(16):
        responses = f"{pattern:04b}"
        count = (40, 12, 8, 12, 40)[responses.count("1")]
        for sex in "fm":
            rows.append(f"a,{sex},{pattern % 3},{count},{1 + pattern % 2},{','.join(responses)}")
    Path("data.csv").write_text("\n".join(rows) + "\n")
    Path("bank.csv").write_text(BANK)


@pytest.mark.parametrize(
    ("keywords", "expected_prefix"),
    [
        ({}, "262caa79fa6ea514"),
        (
            {"model": ["2pl"], "prior": "slope=lognormal(0,1)", "pool_items": True},
            "b779e81a58fc629a",
        ),
        ({"group": "sex", "reference": "m", "regress": "age", "weight": "w"}, "48926b6714e00a5b"),
        (
            {"anchor": "bank.csv", "release": "q3", "thin": 2, "keep_theta": "all"},
            "ff2de022bc65b160",
        ),
    ],
)
def test_fingerprint_of_the_format_1_model_is_the_released_one(
    tmp_path, monkeypatch, keywords, expected_prefix
):
    monkeypatch.setattr(StudyManifest, "_select_model", lambda self, _: self._format_1_model)
    monkeypatch.chdir(tmp_path)
    write_inputs()
    study = fastirt.fit(
        "data.csv", each="site", items="q*", count="n", iter=10, burn=10, chains=1, **keywords
    )
    with study.runs["a"] as run:
        assert json.loads(run.attrs["study"])["fingerprint"][:16] == expected_prefix


def test_new_field_affects_the_fingerprint_only_when_set():
    @dataclass
    class Specification:
        factor_count: int = 1
        loadings: np.ndarray | None = None

    specifications = [Specification(), Specification(2), Specification(loadings=np.ones(2))]
    assert compute_fingerprint(specifications[0]) == compute_fingerprint({})
    assert len(set(map(compute_fingerprint, specifications))) == 3


@pytest.mark.parametrize("record_class", ADDED_FIELDS)
def test_every_field_of_a_stored_record_is_accounted_for(record_class):
    """A field that is not stored would silently take its default when a run is resumed."""
    added_names = {field.attribute for field in ADDED_FIELDS[record_class].values()}
    known_names = {*HASHED_KEYS[record_class], *added_names, "stored_coefficient_names"}
    assert {member.name for member in fields(record_class)} <= known_names
