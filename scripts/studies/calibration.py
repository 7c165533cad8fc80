"""Simulation-based calibration (Talts et al. 2018) of every model under every sampler.

python -m scripts.studies.calibration [--tests 500] [--priors default] [--model 3pl] ...

The exit status is 1 if a sampler fails, or if a deliberately wrong one passes.
"""

import argparse
import itertools
import sys

import numpy as np

from fastirt.items.families import ITEM_FAMILIES
from fastirt.options.sampling import SamplingSettings
from tests.support.calibration import (
    FALSE_ALARM_RATE,
    PRIORS,
    SAMPLERS,
    compute_calibration_p_value,
    compute_rank_z_scores,
    drop_persons,
    duplicate_persons,
)
from tests.support.reference_model import ReferenceModel

MODELS = [*ITEM_FAMILIES, "2pl,grm", "3pl,gpcm"]
DRAW_COUNT = 48  # of all chains together
INTEGER_OPTIONS = {
    "tests": 500,
    "persons": 60,
    "items": 6,
    "categories": 3,
    "groups": 1,
    "chains": 4,
    "thin": 10,
    "seed": 1,
}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", help="repeatable  [default: all]")
    parser.add_argument("--sampler", action="append", choices=SAMPLERS)
    parser.add_argument("--priors", choices=PRIORS, default="narrow")
    for name, default in INTEGER_OPTIONS.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"[default: {default}]")
    return parser.parse_args()


def main():
    options = parse_options()
    models = options.model or MODELS
    samplers = options.sampler or SAMPLERS
    cases = [(*case, None) for case in itertools.product(models, samplers)]
    cases += [(models[0], samplers[-1], fault) for fault in (drop_persons, duplicate_persons)]
    unexpected_count = 0
    for case_index, (model_option, sampler, fault) in enumerate(cases):
        model = ReferenceModel.from_model_option(
            model_option,
            options.items,
            options.categories,
            priors=PRIORS[options.priors],
            group_count=options.groups,
        )
        settings = SamplingSettings(
            iter=DRAW_COUNT // options.chains * options.thin,
            thin=options.thin,
            chains=options.chains,
            sampler=sampler,
        )
        seed = options.seed, case_index
        z_scores = compute_rank_z_scores(
            model, settings, options.persons, options.tests, seed, fault or np.asarray
        )
        p_value = compute_calibration_p_value(z_scores)
        has_failed = p_value < FALSE_ALARM_RATE
        if has_failed != (fault is not None):
            unexpected_count += 1
        print(
            f"{model_option:9} {sampler:9} {fault.__name__ if fault else '':17} "
            f"p = {p_value:<8.2g} ranks: mean {z_scores.mean():+.3f}, sd {z_scores.std():.3f}  "
            f"{'FAILS' if has_failed else ''}",
            flush=True,
        )
    return int(unexpected_count > 0)


if __name__ == "__main__":
    sys.exit(main())
