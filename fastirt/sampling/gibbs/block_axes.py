"""Estimates the directions along which each block of free parameters is updated."""

import numpy as np

from fastirt.utils.arrays import Floats, Indices, compute_offsets, concatenate_ranges

# The weight of a diagonal covariance, in draws, against the covariance of the warm-up draws.
DIAGONAL_PRIOR_WEIGHT = 1


class BlockAxesEstimator:
    """Accumulates the covariance within each block, where `block_indices` gives the partition.

    Axes are stored as one flat array, in which a block of n parameters has n directions of n
    entries each.
    """

    def __init__(self, block_indices: Indices) -> None:
        self._block_sizes = np.bincount(block_indices)
        row_lengths = self._block_sizes[block_indices]
        # The two free parameters of each entry of the blocks' matrices, in row-major order.
        self._rows = np.repeat(np.arange(len(block_indices)), row_lengths)
        block_starts = compute_offsets(self._block_sizes)[block_indices]
        self._columns = concatenate_ranges(block_starts, row_lengths)
        self.reset_moments(np.zeros(len(block_indices)))

    def create_diagonal_axes(self, sds: Floats) -> Floats:
        """Return the coordinate axes, scaled by `sds`."""
        return np.where(self._rows == self._columns, sds[self._rows], 0.0)

    def reset_moments(self, origin: Floats) -> None:
        """Discard all draws, and accumulate later ones as deviations from `origin`."""
        self._origin = origin
        self._draw_count = 0
        self._sums = np.zeros(len(origin))
        self._product_sums = np.zeros(len(self._rows))

    def add_draws(self, draws: Floats) -> None:
        """Accumulate `draws`, which has shape (draw, free parameter)."""
        deviations = draws - self._origin
        self._draw_count += len(draws)
        self._sums += np.sum(deviations, axis=0)
        self._product_sums += np.einsum(
            "de,de->e", deviations[:, self._rows], deviations[:, self._columns]
        )

    def compute_axes(self) -> Floats:
        """Return the columns of each block's Cholesky factor: nearly independent directions."""
        draw_count = self._draw_count
        mean_products = self._sums[self._rows] * self._sums[self._columns] / draw_count
        covariance = (self._product_sums - mean_products) / draw_count
        covariance[self._rows != self._columns] *= draw_count / (draw_count + DIAGONAL_PRIOR_WEIGHT)
        axes = np.empty_like(covariance)
        entry_starts = compute_offsets(self._block_sizes**2)[:-1]
        for size in np.flatnonzero(np.bincount(self._block_sizes)):
            entries = entry_starts[self._block_sizes == size, None] + np.arange(size**2)
            factors = np.linalg.cholesky(covariance[entries].reshape(-1, size, size))
            axes[entries] = factors.transpose(0, 2, 1).reshape(-1, size**2)
        return axes
