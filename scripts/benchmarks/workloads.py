"""Simulated response data, generated without fastirt's own code."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scripts.benchmarks.context import BenchmarkContext

type FloatArray = NDArray[np.float64]
type ResponseArray = NDArray[np.int8]
MISSING = -1
BLOCK_CELL_COUNT = 1_000_000
LONG_RESPONSES_PER_PERSON = 50
# Indexed by response category; MISSING selects the last entry, an empty cell.
CELL_TEXTS = np.array([f"{category}," for category in range(100)] + [","], "S3")


@dataclass(frozen=True)
class Workload:
    """A simulated test.

    Slopes are lognormal(log `median_slope`, 0.3), or 1 in the Rasch model and the 1PL. Difficulties
    are N(0, 1), sorted within an item. Guessing is beta(5, 17). Theta is N(0, 1) about its group's
    mean plus its covariates' effect.
    """

    person_count: int
    item_count: int
    model: str = "2pl"
    category_count: int = 2
    seeds: tuple[int, int] = (1, 2)  # of the items and of the persons
    median_slope: float = 1.0
    missing_rate: float = 0.0
    reversed_proportion: float = 0.0
    group_count: int = 0
    covariate_count: int = 0
    has_ids: bool = False

    def __str__(self) -> str:
        shape = f"{self.person_count:,} x {self.item_count:,}"
        return f"{shape} x {self.category_count}" if self.category_count > 2 else shape

    def scale_size(self, context: BenchmarkContext) -> Workload:
        return replace(
            self,
            person_count=context.scale_size(self.person_count),
            item_count=context.scale_size(self.item_count),
        )

    def generate_items(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the slopes, the (item, threshold) difficulties and the guessing parameters."""
        rng = np.random.default_rng(self.seeds[0])
        slope = np.ones(self.item_count)
        if self.model not in ("rasch", "1pl"):
            slope = self.median_slope * rng.lognormal(0, 0.3, self.item_count)
        difficulty = np.sort(rng.normal(size=(self.item_count, self.category_count - 1)))
        reversed_count = round(self.reversed_proportion * self.item_count)
        slope[rng.permutation(self.item_count)[:reversed_count]] *= -1
        if self.model == "3pl":
            return slope, difficulty, rng.beta(5, 17, self.item_count)
        return slope, difficulty, np.zeros(self.item_count)

    def simulate_responses(self) -> tuple[dict[str, Sequence[object]], ResponseArray]:
        """Return the columns that describe the persons, and their responses."""
        rng = np.random.default_rng(self.seeds[1])
        design_rng = np.random.default_rng(self.seeds)
        theta = rng.normal(size=self.person_count)
        person_columns: dict[str, Sequence[object]] = {}
        if self.has_ids:
            person_columns["id"] = [f"p{index}" for index in range(self.person_count)]
        if self.group_count:
            group = np.arange(self.person_count) % self.group_count
            theta += design_rng.normal(0, 0.4, self.group_count)[group]
            person_columns["group"] = (group + 1).tolist()
        for index in range(self.covariate_count):
            covariate = design_rng.normal(size=self.person_count).round(2)
            theta += covariate * design_rng.normal(0, 0.6 / self.covariate_count**0.5)
            person_columns[f"x{index + 1}"] = covariate.tolist()
        slope, difficulty, guessing = self.generate_items()
        thresholds = slope[:, None] * difficulty
        block_count = 1 + self.person_count * self.item_count // BLOCK_CELL_COUNT
        blocks = []
        for block_theta in np.array_split(theta, block_count):
            noise = rng.logistic(size=(len(block_theta), self.item_count))
            latent_response = np.outer(block_theta, slope) + noise
            block = (latent_response[:, :, None] > thresholds).sum(axis=2, dtype=np.int8)
            block[design_rng.random(block.shape) < guessing] = 1
            block[design_rng.random(block.shape) < self.missing_rate] = MISSING
            blocks.append(block)
        return person_columns, np.vstack(blocks)

    def write_wide(self, context: BenchmarkContext) -> Path:
        return self._write_cached(
            context, "wide.csv", lambda: format_wide_lines(*self.simulate_responses())
        )

    def write_long(self, context: BenchmarkContext) -> Path:
        """Write fifty dichotomous responses for each person, with the rows in random order."""
        return self._write_cached(context, "long.csv", self._format_long_lines)

    def write_json_lines(self, context: BenchmarkContext) -> Path:
        return self._write_cached(context, "jsonlines", self._format_json_lines)

    def write_bank(self, context: BenchmarkContext) -> Path:
        return self._write_cached(context, "bank.csv", self._format_bank_lines)

    def _format_long_lines(self) -> Iterator[str]:
        rng = np.random.default_rng(self.seeds[1])
        slope, difficulty, _ = self.generate_items()
        persons = np.repeat(np.arange(self.person_count), LONG_RESPONSES_PER_PERSON)
        items = np.concatenate(
            [
                rng.choice(self.item_count, LONG_RESPONSES_PER_PERSON, replace=False)
                for _ in range(self.person_count)
            ]
        )
        theta = rng.normal(size=self.person_count)
        logits = slope[items] * (theta[persons] - difficulty[items, 0])
        is_correct = rng.logistic(size=len(items)) < logits
        rows = rng.permutation(np.column_stack([persons, items, is_correct]))
        yield "person,item,response"
        for block in np.array_split(rows, 100):
            yield from (f"p{person},q{item},{score}" for person, item, score in block.tolist())

    def _format_json_lines(self) -> Iterator[str]:
        for person, row in enumerate(self.simulate_responses()[1]):
            fields = ",".join(f'"item{item}":{score}' for item, score in enumerate(row.tolist(), 1))
            yield f'{{"subject_id":"p{person}","responses":{{{fields}}}}}'

    def _format_bank_lines(self) -> Iterator[str]:
        thresholds = ",".join(f"b{rank}" for rank in range(1, self.category_count))
        yield f"item,model,categories,a,{thresholds}"
        categories = "|".join(map(str, range(self.category_count)))
        for item, values in enumerate(np.column_stack(self.generate_items()[:2]), 1):
            yield f"item{item},{self.model},{categories}," + ",".join(map(str, values))

    def _write_cached(
        self, context: BenchmarkContext, suffix: str, format_lines: Callable[[], Iterator[str]]
    ) -> Path:
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:8]
        path = context.input_directory / f"{self.person_count}x{self.item_count}-{digest}.{suffix}"
        return path if path.exists() else write_lines(path, format_lines())


def format_wide_lines(
    person_columns: Mapping[str, Sequence[object]], responses: ResponseArray
) -> Iterator[str]:
    yield ",".join([*person_columns, *(f"item{index + 1}" for index in range(responses.shape[1]))])
    for person, row in enumerate(responses):
        cells = CELL_TEXTS[row].tobytes().replace(b"\0", b"")[:-1].decode()
        yield "".join(f"{column[person]}," for column in person_columns.values()) + cells


def write_lines(path: Path, lines: Iterator[str]) -> Path:
    temporary_path = path.with_suffix(".partial")
    with temporary_path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return temporary_path.replace(path)
