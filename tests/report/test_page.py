"""The content of the HTML report, and the command that writes it."""

import html
import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import fastirt
from fastirt.cli.main import cli
from fastirt.report.charts.items import WORST_ITEM_COUNT
from fastirt.report.html.tables import MAX_ROW_COUNT

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
SHORT_RUN = {"iter": 100, "seed": 1}


def render_page(run, directory, show_ids=False):
    run.report(directory / "page.html", force=True, show_ids=show_ids)
    return (directory / "page.html").read_text(encoding="utf-8")


def extract_text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def extract_overview(page):
    return extract_text(re.search(r'<ul id="overview">.*?</ul>', page, re.S)[0])


def extract_sections(page):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.S))


def extract_rows(section):
    matches = re.findall(r"<tr>(.*?)</tr>", section, re.S)
    names, *body = [
        list(map(extract_text, re.findall(r"<t[dh].*?</t[dh]>", row))) for row in matches
    ]
    return [dict(zip(names, row, strict=True)) for row in body]


def simulate_responses(person_count, item_count, trait_count=1, slope=1.8):
    rng = np.random.default_rng(3)
    theta = rng.standard_normal((person_count, trait_count))[:, np.arange(item_count) % trait_count]
    return (rng.logistic(size=theta.shape) < slope * theta + np.linspace(-1, 1, item_count)).astype(
        int
    )


def invoke_report(*arguments):
    return CliRunner().invoke(cli, ["report", *map(str, arguments)])


@pytest.fixture
def run_path(tmp_path):
    fastirt.lsat(out=tmp_path / "a.b.h5", burn=50, **SHORT_RUN).close()
    return tmp_path / "a.b.h5"


def test_lsat_report_contains_overview_estimates_and_command(tmp_path):
    run = fastirt.lsat(seed=1)
    page = render_page(run, tmp_path)
    assert extract_overview(page).startswith("Converged:")
    assert f"G2 = {run.attrs['G2']:.2f} on 25 degrees" in extract_overview(page)
    assert "No item is flagged" in extract_overview(page)
    sections = extract_sections(page)
    assert sections["curves"].count("<figure>") == 5
    assert not {"ranks", "dif", "population", "categories", "imputed"} & sections.keys()
    mml = {row["parameter"]: row["mml"] for row in extract_rows(sections["parameters"])}
    assert (mml["alpha[1]"], mml["a[1]"], mml["beta"]) == ("-2.730", "-1.255", "0.755")
    assert run.attrs["command"] in extract_text(sections["command"])


def test_bones_report_contains_ages_and_imputed_grades(tmp_path):
    run = fastirt.bones(seed=1)
    page = render_page(run, tmp_path)
    assert "Imputed grades" in page
    assert "Mean grade" in page
    assert "item score" not in extract_text(extract_sections(page)["curves"])
    sections = extract_sections(page)
    ages = [float(row["theta"]) for row in extract_rows(sections["persons"])]
    assert ages == pytest.approx(run.posterior["theta"].mean(axis=(0, 1)), abs=0.0051)
    lowest_probabilities = [float(row["p1"]) for row in extract_rows(sections["imputed"])]
    imputed_grades = run.posterior_predictive["grade"]
    assert lowest_probabilities == pytest.approx(
        np.mean(imputed_grades == 1, axis=(0, 1)), abs=0.0051
    )


def test_the_overview_names_a_nondiscriminating_item_and_a_duplicate(tmp_path):
    data = simulate_responses(1500, 10)
    data[:, 6] = np.random.default_rng(1).integers(2, size=len(data))
    data[:, 9] = data[:, 2] ^ (np.arange(len(data)) % 10 == 0)
    run = fastirt.fit(data, model="2pl", **SHORT_RUN)
    names = run.posterior.labels("slope")
    text = extract_overview(render_page(run, tmp_path))
    assert re.search(rf"flagged:.*\b{names[6]}\b[^;]*low discrimination", text)
    assert f"{names[2]} with {names[9]}" in text


def test_the_overview_says_that_two_traits_are_not_unidimensional(tmp_path):
    run = fastirt.fit(simulate_responses(800, 12, trait_count=2), model="rasch", **SHORT_RUN)
    assert "not unidimensional" in extract_overview(render_page(run, tmp_path))


@pytest.mark.parametrize("example", [fastirt.lsat, fastirt.bones])
@pytest.mark.parametrize(("iteration_count", "keep_theta"), [(1, 0), (30, 5)])
def test_one_short_chain_with_few_theta_draws_is_reported_as_unconverged(
    example, iteration_count, keep_theta, tmp_path
):
    page = render_page(
        example(iter=iteration_count, burn=20, chains=1, keep_theta=keep_theta, seed=1), tmp_path
    )
    assert extract_overview(page).startswith("Not converged")
    assert not re.search(r"\b(nan|inf)\b", page)


def test_an_unfinished_run_is_reported_as_provisional(tmp_path):
    def interrupt_sampling(stage, completed, total):
        if fastirt.load(tmp_path / "run.h5").file.draw_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fastirt.fit(
            simulate_responses(100, 5),
            iter=20_000,
            seed=1,
            out=tmp_path / "run.h5",
            progress=interrupt_sampling,
        )
    assert invoke_report(tmp_path / "run.h5.partial").exit_code == 0
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert extract_overview(page).startswith("Not finished")
    assert "Reliability" in extract_overview(page)
    assert "chains" in extract_sections(page)


def test_groups_and_dif_appear_when_the_run_has_them(tmp_path):
    data = simulate_responses(1200, 8)
    data[::2, 3] &= np.random.default_rng(2).random(600) < 0.5
    columns = {f"q{index}": column for index, column in enumerate(data.T)}
    fastirt.Table({"side": np.tile(["b", "a"], 600), **columns}).to_csv(tmp_path / "data.csv")
    run = fastirt.fit(tmp_path / "data.csv", group="side", reference="a", dif=True, **SHORT_RUN)
    page = render_page(run, tmp_path)
    assert "shows DIF: q3" in extract_overview(page)
    assert extract_rows(extract_sections(page)["dif"])[0]["item"] == "q3"
    assert {row["label"] for row in extract_rows(extract_sections(page)["population"])} == {
        "",
        "a",
        "b",
    }


def test_long_test_report_shows_worst_fitting_items_and_person_ranks(tmp_path):
    data = simulate_responses(130, 200, slope=1.2)
    run = fastirt.fit(data, iter=30, burn=30, seed=1)
    sections = extract_sections(render_page(run, tmp_path, show_ids=True))
    item_fit = run.table("itemfit")
    plotted_items = [
        caption.split()[-1] for caption in re.findall(r"<figcaption>([^<]*)", sections["curves"])
    ]
    assert len(plotted_items) == WORST_ITEM_COUNT
    assert item_fit["item"][np.nanargmin(item_fit["p"])] in plotted_items
    assert set(item_fit["item"][item_fit["flag"] != ""]) <= set(plotted_items)
    rank_rows = extract_rows(sections["ranks"])
    assert len(rank_rows) == MAX_ROW_COUNT
    assert data[int(rank_rows[0]["person"]) - 1].sum() >= np.quantile(data.sum(axis=1), 0.95)
    assert "of 130 rows" in sections["ranks"]


def test_a_page_on_2000_by_30_is_under_one_megabyte(tmp_path):
    run = fastirt.fit(fastirt.simulate(persons=2000, items=30, model="grm", seed=1), **SHORT_RUN)
    assert len(render_page(run, tmp_path).encode()) < 1_000_000


def test_default_output_path_is_numbered_if_it_exists(run_path):
    default_path = run_path.with_suffix(".html")
    default_path.write_text("existing content")
    assert "a.b-2.html" in invoke_report(run_path).stderr
    assert default_path.read_text() == "existing content"
    result = invoke_report(run_path, "--out", default_path)
    assert (result.exit_code, default_path.read_text()) == (2, "existing content")
    assert "--force" in result.stderr
    assert invoke_report(run_path, "--force").exit_code == 0
    assert default_path.read_bytes() == run_path.with_name("a.b-2.html").read_bytes()


def test_force_never_overwrites_the_run(run_path):
    run_path = run_path.rename(run_path.with_suffix(".html"))
    original_bytes = run_path.read_bytes()
    assert "is the run itself" in invoke_report(run_path, "--out", run_path, "--force").stderr
    assert run_path.read_bytes() == original_bytes


def test_neither_the_page_nor_importing_the_plots_loads_matplotlib(run_path):
    script = (
        "import sys, fastirt.plots; fastirt.load(sys.argv[1]).report(sys.argv[1] + '.html');"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, run_path], check=True)
