"""The memory that a run will need, and the memory that is available to it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.sampling.sampler import SamplerMemory
from fastirt.store.schema import RunSchema

# Measured from the peak memory of whole processes. They are underestimates, so that a job that
# fits is not rejected.
BASE_PROCESS_BYTES = 90e6
BYTES_PER_RESPONSE = 11
BYTES_PER_PERSON = 100
DIAGNOSTIC_BYTES_PER_DRAW = 60  # in each chain, for the diagnostics of one parameter


class MemoryComponent(NamedTuple):
    """One part of a run's memory use."""

    byte_count: float
    advice: str  # shown if this part is the largest


def validate_memory(components: list[MemoryComponent]) -> None:
    """Raise `InputError` if the sum of `components` exceeds the memory limit."""
    required_bytes = sum(component.byte_count for component in components)
    limit_bytes = read_memory_limit()
    if limit_bytes is not None and required_bytes > limit_bytes:
        largest_component = max(components, key=lambda component: component.byte_count)
        raise InputError(
            f"This run needs about {format_byte_count(required_bytes)} of memory, but the limit is "
            f"{format_byte_count(limit_bytes)}. {largest_component.advice}"
        )


def estimate_memory(
    schema: RunSchema, sampler_memory: SamplerMemory, draw_count: int, in_memory_file_bytes: int
) -> list[MemoryComponent]:
    """Estimate the memory of the run `schema` with `draw_count` draws in each chain.

    `sampler_memory` is the sampler's own estimate. `in_memory_file_bytes` is the size of the run
    file if it is kept in memory, and otherwise 0.
    """
    responses = schema.inputs.responses
    data_bytes = (
        BASE_PROCESS_BYTES
        + BYTES_PER_RESPONSE * len(responses.category_index)
        + BYTES_PER_PERSON * responses.person_count
        + sampler_memory.response_bytes
    )
    diagnostic_bytes = DIAGNOSTIC_BYTES_PER_DRAW * schema.settings.chains * draw_count
    return [
        MemoryComponent(
            data_bytes, "Most of it is for the responses: use a larger machine, or fewer persons."
        ),
        MemoryComponent(
            sampler_memory.chain_bytes, "Most of it is for the chains: pass fewer --chains."
        ),
        MemoryComponent(
            sampler_memory.matrix_bytes,
            "Most of it is for the marginal sampler's matrices: pass --sampler gibbs.",
        ),
        MemoryComponent(
            diagnostic_bytes, "Most of it is for the convergence diagnostics: pass --thin."
        ),
        MemoryComponent(
            in_memory_file_bytes,
            "Most of it is for the draws: pass `out`, to write them to a file, or --thin.",
        ),
    ]


def read_memory_limit(root: Path = Path("/")) -> int | None:
    """Return the smallest of the physical memory and the cgroup limits, or None if none is known.

    `root` is the directory that contains `proc` and `sys`.
    """
    limits = list(_read_cgroup_limits(root))
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min((limit for limit in limits if limit > 0), default=None)


def _read_cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the limits of this process's cgroups and their ancestors, for cgroup v1 and v2."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, cgroup_name in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        file_name = "memory.limit_in_bytes" if controllers else "memory.max"  # v2 lists none
        mount_point = root / "sys/fs/cgroup" / controllers
        cgroup_path = PurePosixPath(cgroup_name.lstrip("/"))
        for directory in (cgroup_path, *cgroup_path.parents):
            with suppress(OSError, ValueError):  # the text "max" means no limit
                yield int((mount_point / directory / file_name).read_text())


def format_byte_count(byte_count: float) -> str:
    """Format `byte_count` in MB, or from 1 GB in GB."""
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:,.0f} MB"
