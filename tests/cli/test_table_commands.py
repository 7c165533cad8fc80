"""The commands that build tables from a run have consistent options and warnings."""

import pytest

import fastirt

pytestmark = pytest.mark.usefixtures("input_files")


def test_cut_has_the_same_syntax_in_score_and_export(run_command):
    expected = run_command("score a.csv --bank fit.h5 --scale 500,100 --cut 450,500").stdout
    assert "above_450,above_500" in expected
    for cuts in ("--cut 450,500", "--cut 450 --cut 500"):
        assert run_command(f"export fit.h5 persons --scale 500,100 {cuts}").stdout == expected
    assert "expected cut scores" in run_command("export fit.h5 persons --cut nan", status=2).stderr
    with fastirt.load("fit.h5") as run:
        assert "above_0" in run.table("persons", cut=0).columns


def test_level_has_the_same_meaning_in_score_and_export(run_command):
    expected = run_command("score a.csv --bank fit.h5 --level 0.8").stdout
    assert run_command("export fit.h5 persons --level 0.8").stdout == expected
    assert run_command("export fit.h5 persons").stdout != expected
    for arguments in ("score a.csv --bank fit.h5", "export fit.h5 persons"):
        assert "expected a probability" in run_command(f"{arguments} --level 95", status=2).stderr


@pytest.mark.parametrize(
    "template", ["export RUN items", "score a.csv --bank RUN", "pool RUN", "simulate --bank RUN"]
)
def test_table_from_an_unfinished_run_issues_a_warning(run_command, template):
    def interrupt_sampling(stage, completed_count, planned_count):
        if completed_count > 200:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fastirt.fit(
            "a.csv", iter=100_000, burn=30, chains=1, out="new.h5", progress=interrupt_sampling
        )
    assert "new.h5.partial is not finished" in run_command(template.replace("RUN", "new.h5")).stderr
    assert "not finished" not in run_command(template.replace("RUN", "fit.h5")).stderr
