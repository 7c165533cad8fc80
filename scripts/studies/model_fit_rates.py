"""False-positive rates and power of the checks of model fit.

python -m scripts.studies.model_fit_rates --persons 2000 --items 30 --repeats 20
"""

import argparse
from collections.abc import Callable

import numpy as np

from fastirt.items.families import get_families
from fastirt.items.simulation import generate_random_bank, simulate_responses
from tests.analysis.simulation import Simulation, apply_booklet_design, fit_and_assess

RANDOM_RESPONDER_PROPORTION = 0.02
TRAIT_CORRELATION = 0.6


def measure_false_positives(
    model: str, person_count: int, item_count: int, seed: int, uses_booklets: bool
) -> dict[str, float]:
    """Return the proportions flagged in responses that follow the fitted model."""
    rng = np.random.default_rng(seed)
    bank = generate_random_bank(get_families([model] * item_count), 4, rng)
    responses = simulate_responses(bank, rng.standard_normal(person_count), rng).astype(float)
    if uses_booklets:
        responses = apply_booklet_design(responses)
    assessment = fit_and_assess(responses, seed, model)
    return {
        "items": float(np.mean(assessment.item_fit["flag"] != "")),
        "persons": float(np.mean(assessment.person_fit["flag"] != "")),
        "any_pair": float(np.any(assessment.local_dependence["flag"] != "")),
        "not_unidimensional": float(assessment.is_unidimensional is False),
    }


class MisfitSimulation(Simulation):
    """Each `detect_` method adds one kind of misfit, and returns the proportion detected."""

    def __init__(self, person_count: int, item_count: int, seed: int, uses_booklets: bool) -> None:
        super().__init__(person_count, item_count, seed)
        self.uses_booklets = uses_booklets

    def detect_miskey(self) -> float:
        """The key is a distractor that a fifth of the persons choose, independently of theta.

        One that attracts mainly low scorers has a negative discrimination, and `fit` rejects it.
        """
        self.responses[:, 0] = self.rng.random(len(self.theta)) < 0.2
        return float("key" in self.assess_fit(self.uses_booklets).item_fit["flag"][0])

    def detect_guessing(self) -> float:
        """A steep, difficult item has a lower asymptote of 0.25."""
        self.responses[:, :1] = self.simulate_items(self.theta, 2.0, 1.0, 0.25)
        return float(self.assess_fit(self.uses_booklets).item_fit["flag"][0] != "")

    def detect_duplicate(self) -> float:
        """Two items have identical responses, and that pair must be the table's first row."""
        self.responses[:, 1] = self.responses[:, 0]
        assessment = self.assess_fit(self.uses_booklets)
        pairs = assessment.local_dependence
        is_first = [pairs["item1"][0], pairs["item2"][0]] == list(assessment.item_fit["item"][:2])
        return float(is_first and pairs["flag"][0] != "")

    def detect_random_responders(self) -> float:
        """Some persons respond at random; the result is the proportion of them that is flagged."""
        count = max(1, round(RANDOM_RESPONDER_PROPORTION * len(self.theta)))
        self.responses[:count] = self.rng.integers(2, size=self.responses[:count].shape)
        return float(np.mean(self.assess_fit(self.uses_booklets).person_fit["flag"][:count] != ""))

    def detect_second_dimension(self) -> float:
        """Half of the items measure a second trait that is correlated with the first."""
        noise = self.rng.standard_normal(self.theta.shape)
        theta = TRAIT_CORRELATION * self.theta + np.sqrt(1 - TRAIT_CORRELATION**2) * noise
        self.responses[:, ::2] = self.simulate_items(theta, self.slope[::2], self.difficulty[::2])
        return float(self.assess_fit(self.uses_booklets).is_unidimensional is False)


DETECTORS: list[Callable[[MisfitSimulation], float]] = [
    MisfitSimulation.detect_miskey,
    MisfitSimulation.detect_guessing,
    MisfitSimulation.detect_duplicate,
    MisfitSimulation.detect_random_responders,
    MisfitSimulation.detect_second_dimension,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=2000)
    parser.add_argument("--items", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--models", default="rasch,2pl,3pl,grm,gpcm")
    parser.add_argument("--booklets", action="store_true", help="omit a third of the responses")
    options = parser.parse_args()
    designs = [
        (options.persons, options.items, seed, options.booklets) for seed in range(options.repeats)
    ]
    print("False-positive rates; the nominal rate is 0.01 for each")
    for model in options.models.split(","):
        rates = [measure_false_positives(model, *design) for design in designs]
        means = [f"{name} {np.mean([rate[name] for rate in rates]):.4f}" for name in rates[0]]
        print(f"  {model:6}", *means, sep="  ", flush=True)
    print("Power")
    for detect_misfit in DETECTORS:
        power = np.mean([detect_misfit(MisfitSimulation(*design)) for design in designs])
        print(f"  {detect_misfit.__name__.removeprefix('detect_'):18} {power:.2f}", flush=True)


if __name__ == "__main__":
    main()
