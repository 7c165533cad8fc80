"""Kill runs at random times, resume them, and compare them with uninterrupted runs.

    python -m scripts.studies.kill_and_resume --kills 200

Each kill is SIGKILL, SIGTERM or SIGINT, and a resumed run may be killed again. Most kills come
after the run file exists. An earlier one leaves nothing to resume, so the command is repeated.
"""

import random
import tempfile
from collections import Counter
from pathlib import Path

import click
import numpy as np

import fastirt
from tests.support.interruption import InterruptionTrial

FIT = "fit ../data.csv --items item* --keep-theta 5"
COMMANDS = [
    "lsat --iter 600 --burn 300",
    "lsat --iter 800 --burn 300 --sampler gibbs --thin 2 --keep-theta 7",
    "lsat --iter 20000 --burn 500 --sampler marginal --keep-theta 3",
    "bones --iter 30000",
    "bones --iter 30000 --thin 3 --keep-theta 5",
    f"{FIT} --sampler marginal --ess 3000",
    f"{FIT} --sampler gibbs --ess 150",
    f"{FIT} --sampler hybrid --iter 200 --group group",
]


def write_data(path: Path) -> None:
    table = fastirt.simulate(persons=400, items=12, model="2pl,grm", blank=0.1, seed=1)
    fastirt.Table({**table.columns, "group": np.tile(["a", "b"], 200)}).to_csv(path)


@click.command(help=__doc__)
@click.option("--kills", "kill_count", default=200, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(kill_count: int, seed: int) -> None:
    rng = random.Random(seed)
    kills = Counter[str]()
    with tempfile.TemporaryDirectory() as directory:
        write_data(Path(directory, "data.csv"))
        trials = [
            InterruptionTrial(command, Path(directory, str(index)))
            for index, command in enumerate(COMMANDS)
        ]
        while kills.total() < kill_count:
            kills.update(rng.choice(trials).kill_and_resume(rng))
    for description, count in sorted(kills.items()):
        print(f"{count:4} {description}")
    print(f"{kills.total()} kills; every run resumed to the draws of the uninterrupted one.")


if __name__ == "__main__":
    main()
