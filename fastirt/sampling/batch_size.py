"""The number of draws in a batch."""

MAX_BATCH_NANOSECONDS = 1e8  # a batch cannot be interrupted
MAX_BATCH_VALUES = 500_000  # a batch is held in memory


def compute_batch_size(draw_nanoseconds: float, values_per_draw: int) -> int:
    """Return the size of a batch whose draws cost `draw_nanoseconds` and hold `values_per_draw`."""
    time_limited_size = max(1, int(MAX_BATCH_NANOSECONDS / draw_nanoseconds))
    return min(time_limited_size, compute_memory_limited_size(values_per_draw))


def compute_memory_limited_size(values_per_draw: int) -> int:
    """Return the number of draws of `values_per_draw` values that one chain may hold in memory."""
    return max(1, MAX_BATCH_VALUES // values_per_draw)
