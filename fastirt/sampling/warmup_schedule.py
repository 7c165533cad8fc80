"""The lengths of the stages of warm-up."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np


class WarmupSchedule(NamedTuple):
    """A division of warm-up into stages.

    The first stage only moves the chains away from their initial values, and the last adapts only
    step counts and slice widths. Each stage between them is an adaptation window, which ends with
    a new whitening or new block axes.
    """

    default_iteration_count: int  # applies unless the user passes --burn
    stage_proportions: tuple[float, ...]


SHORT_WARMUP_SCHEDULE = WarmupSchedule(20, (0.5, 0.5))
MEDIUM_WARMUP_SCHEDULE = WarmupSchedule(60, (0.15, 0.6, 0.25))
LONG_WARMUP_SCHEDULE = WarmupSchedule(150, (0.15, 0.2, 0.4, 0.25))


def compute_stage_lengths(min_schedule: WarmupSchedule, iteration_count: int) -> list[int]:
    """Divide `iteration_count` by the longest schedule that it covers, at least `min_schedule`."""
    candidates = [
        schedule
        for schedule in (MEDIUM_WARMUP_SCHEDULE, LONG_WARMUP_SCHEDULE)
        if schedule.default_iteration_count <= iteration_count
    ]
    schedule = max([min_schedule, *candidates], key=attrgetter("default_iteration_count"))
    stage_ends = np.round(np.cumsum(schedule.stage_proportions) * iteration_count).astype(int)
    return [int(length) for length in np.diff(stage_ends, prepend=0)]
