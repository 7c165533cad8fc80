"""Random number streams. Each chain and each use has an independent one."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Floats

GENERATOR_STATE_WORDS = 4


class StreamId(IntEnum):
    """The uses of random numbers. The values determine every seed's draws and must not change."""

    MOVES = 0
    THETA = 1
    START = 2
    PREDICTIONS = 3
    RETAINED_THETA = 4
    PLAUSIBLE_VALUES = 5
    RANKS = 6


def create_generator(seed: int, stream_id: StreamId, *indices: int) -> np.random.Generator:
    """Return the generator of `seed` for `stream_id` and `indices`, such as a chain and a draw."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream_id), *map(int, indices)))
    return np.random.Generator(np.random.PCG64DXSM(sequence))


def draw_prediction_uniforms(
    seed: int, chain_index: int, first_draw: int, draw_count: int, column_count: int
) -> Floats:
    """Return `draw_count` rows of `column_count` uniform numbers, starting at row `first_draw`.

    A row depends only on `seed`, `chain_index` and its index, and not on the batch that holds it.
    """
    generator = create_generator(seed, StreamId.PREDICTIONS, chain_index)
    assert isinstance(generator.bit_generator, np.random.PCG64DXSM)
    generator.bit_generator.advance(first_draw * column_count)
    return generator.random((draw_count, column_count))


def get_generator_state(generator: np.random.Generator) -> NDArray[np.uint64]:
    """Return the state of `generator`. Kernels draw 64 bits at a time, so none are buffered."""
    state = generator.bit_generator.state["state"]
    return np.array([*divmod(state["state"], 2**64), *divmod(state["inc"], 2**64)], dtype=np.uint64)


def set_generator_state(generator: np.random.Generator, words: NDArray[np.uint64]) -> None:
    """Restore `generator` from the `words` that `get_generator_state` returned."""
    state, increment = (int(high) << 64 | int(low) for high, low in words.reshape(2, 2))
    current_state = dict(generator.bit_generator.state)
    generator.bit_generator.state = current_state | {"state": {"state": state, "inc": increment}}
