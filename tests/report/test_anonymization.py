"""A report names no person and no path, unless it is asked to."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastirt
from fastirt.report.anonymization import anonymize_command, anonymize_note
from tests.report.test_page import extract_rows, extract_sections, render_page, simulate_responses
from tests.store.support import FIXTURE_DIRECTORY

pytestmark = pytest.mark.filterwarnings(
    "ignore::fastirt.ConvergenceWarning", "ignore::fastirt.DataWarning"
)
SHORT_RUN = {"iter": 60, "chains": 2, "seed": 1}


def write_private_data(path, person_count):
    """Write responses in decreasing order of score, with a duplicate ID and a nonrespondent."""
    responses = simulate_responses(person_count, 12)
    responses = responses[np.argsort(-responses.sum(axis=1), kind="stable")].astype(str)
    responses[-1] = ""
    responses[3, 0] = ""
    person_ids = [f"secret{row:03}@school.org" for row in range(person_count)]
    person_ids[5] = person_ids[6]
    items = {f"q{index}": column for index, column in enumerate(responses.T)}
    fastirt.Table({"person": person_ids, **items}).to_csv(path)
    return path


def test_ranks_notes_and_command_of_a_signed_fit(run_command):
    fastirt.fit(
        write_private_data(Path("secret.csv").resolve(), 150),
        signed=True,
        positive="secret000@school.org",
        where="person!=secret100@school.org",
        out="secret.h5",
        **SHORT_RUN,
    ).close()
    run_command("report secret.h5 --out default.html")
    run_command("report secret.h5 --out named.html --show-ids")
    default_page = Path("default.html").read_text(encoding="utf-8")
    named_page = Path("named.html").read_text(encoding="utf-8")
    assert "secret" not in default_page
    assert "fastirt fit DATA" in default_page
    for text in ("no responses: secret149", "Report on secret.h5", "--positive secret000"):
        assert text in named_page
    default_ranks, named_ranks = (
        extract_rows(extract_sections(page)["ranks"]) for page in (default_page, named_page)
    )
    assert [row["theta"] for row in default_ranks] == [row["theta"] for row in named_ranks]


def test_scores_on_fixed_items_are_not_in_the_order_of_the_data(tmp_path):
    data_path = write_private_data(tmp_path / "secret.csv", 25)
    bank_path = tmp_path / "secret-bank.csv"
    rows = (f"q{index},1.8,{index / 10}\n" for index in range(12))
    bank_path.write_text("item,a,b\n" + "".join(rows))
    fastirt.score(data_path, bank_path, out=tmp_path / "secret.h5", **SHORT_RUN)
    with fastirt.load(tmp_path / "secret.h5") as run:
        page = render_page(run, tmp_path)
        expected_theta = [f"{value:z.2f}" for value in run.summary()["mean"]]
        assert run.file.responses.person_ids[0] == "secret000@school.org"
    assert "secret" not in page
    assert tmp_path.name not in page
    sections = extract_sections(page)
    persons = extract_rows(sections["persons"])
    assert [row["person"] for row in persons] == [f"anonymous {row:02}" for row in range(1, 26)]
    assert [row["theta"] for row in persons] != expected_theta
    assert sorted(row["theta"] for row in persons) == sorted(expected_theta)
    chart = sections["persons"].partition("<table")[0]
    for chart_or_table in (chart, sections["imputed"], sections["parameters"]):
        pseudonyms = re.findall(r"anonymous \d+", chart_or_table)
        assert pseudonyms == sorted(pseudonyms) != []
    assert "normal(0, 1)" in sections["priors"]


def test_the_published_bones_data_keep_their_numbers(tmp_path):
    page = render_page(fastirt.bones(burn=20, **SHORT_RUN), tmp_path)
    persons = extract_rows(extract_sections(page)["persons"])
    assert [row["person"] for row in persons] == [str(number) for number in range(1, 14)]


def test_a_run_of_format_1_is_anonymized_and_states_its_priors(tmp_path):
    with fastirt.load(FIXTURE_DIRECTORY / "format-1" / "fit.h5") as run:
        page = render_page(run, tmp_path)
    assert "data.csv" not in page
    assert "slope: lognormal(0,1)" in extract_sections(page)["priors"]


@pytest.mark.parametrize(
    ("command", "expected_command"),
    [
        (
            "fit /a/b.csv --key k.csv --item-info i.csv --anchor x.h5 --group sex",
            "fit DATA --key KEY --item-info ITEM_INFO --anchor ANCHOR --group sex",
        ),
        ("score 'a b.csv' --bank x.h5 --out y.h5", "score DATA --bank BANK --out OUT"),
        (
            "bones --data d.R --inits a.R --inits b.R",
            "bones --data DATA --inits INITS --inits INITS",
        ),
    ],
)
def test_every_path_in_a_command_is_replaced(command, expected_command):
    assert anonymize_command(f"fastirt {command}") == f"fastirt {expected_command}"


@pytest.mark.parametrize(
    ("note", "expected_note"),
    [
        (
            "IDs are case-sensitive, so these are different persons: Ann, ann.",
            "IDs are case-sensitive, so these are different persons.",
        ),
        ("""No row has "O'Neil" in name.""", "No row has (not shown) in name."),
        ("Other items may be miskeyed too: q1, q2.", "Other items may be miskeyed too: q1, q2."),
    ],
)
def test_notes_lose_persons_and_keep_items(note, expected_note):
    assert anonymize_note(note) == expected_note
