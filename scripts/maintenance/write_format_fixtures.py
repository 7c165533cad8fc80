"""Write the small run files and the study that every later release must be able to open.

    python -m scripts.maintenance.write_format_fixtures

They go in tests/fixtures/run_files/format-N, which must not exist: the files of a released format
are never written again.
"""

import warnings
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np

import fastirt
from fastirt.store.bank_file import write_bank_file
from fastirt.store.schema import FORMAT_VERSION

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "tests" / "fixtures" / "run_files"
SHORT_RUN = {"iter": 20, "burn": 40, "chains": 2, "seed": 1}
INTERRUPTED_FIT_PATHS = {
    "marginal": "stopped.h5",
    "gibbs": "stopped-gibbs.h5",
    "hybrid": "stopped-hybrid.h5",
}


def write_data() -> None:
    table = fastirt.simulate(persons=60, items=6, model="2pl,grm", grades=3, blank=0.1, seed=1)
    columns = {"group": np.tile(["a", "b"], 30), "x": np.arange(60) % 7, "n": np.arange(60) % 3 + 1}
    fastirt.Table({**table.columns, **columns}).to_csv("data.csv")
    table.items.to_csv("bank.csv")
    table.items.take(slice(3)).to_csv("anchors.csv")


def write_fit(output_path: str, **options: object) -> None:
    fastirt.fit("data.csv", items="item*", keep_theta=2, out=output_path, **SHORT_RUN | options)


def interrupt_at_first_result(stage: str, completed_count: int, total_count: int) -> None:
    """Interrupt a run after its first block of draws, and a study after its first fit."""
    if stage in ("sampling", "fits") and completed_count > 0:
        raise KeyboardInterrupt


def write_finished_runs() -> None:
    fastirt.lsat(keep_theta=1, out="lsat.h5", **SHORT_RUN)
    fastirt.bones(out="bones.h5", **SHORT_RUN)
    fastirt.score("data.csv", "bank.csv", out="score.h5", iter=20, chains=2, seed=1)
    write_fit("fit.h5", count="n", prior="slope=lognormal(0,1)", sampler="marginal")
    write_fit("groups.h5", anchor="anchors.csv", group="group", regress="x", sampler="gibbs")


def write_bank() -> None:
    """Write a bank file, in a directory because it is no run, and the scores that it gives."""
    Path("bank").mkdir()
    run = fastirt.fit("data.csv", items="item*", missing="9", **SHORT_RUN)
    write_bank_file(fastirt.load_bank(run), "bank/bank.h5")
    fastirt.score("data.csv", run, out="bank/scores.csv")


def write_interrupted_runs() -> None:
    progress = interrupt_at_first_result
    for sampler, output_path in INTERRUPTED_FIT_PATHS.items():
        with suppress(KeyboardInterrupt):
            write_fit(
                output_path, sampler=sampler, iter=None, ess=10, max_iter=60, progress=progress
            )
    with suppress(KeyboardInterrupt):
        fastirt.bones(out="stopped-bones.h5", keep_theta=2, progress=progress, **SHORT_RUN)
    with suppress(KeyboardInterrupt):
        write_fit("study", each="group", threads=1, progress=progress)


def write_summaries() -> None:
    for path in [*Path().glob("*.h5"), *Path().glob("*.partial")]:
        with fastirt.load(path) as run:
            run.summary().to_csv(f"{path.name.partition('.')[0]}-summary.csv")


def write_fixtures(output_directory: Path) -> None:
    """Create `output_directory`, which must not exist, with every fixture of the current format."""
    output_directory.mkdir(parents=True)
    with chdir(output_directory), warnings.catch_warnings(action="ignore"):
        write_data()
        write_finished_runs()
        write_bank()
        write_interrupted_runs()
        write_summaries()


if __name__ == "__main__":
    write_fixtures(FIXTURE_DIRECTORY / f"format-{FORMAT_VERSION}")
