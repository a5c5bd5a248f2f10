"""The block bootstrap of lag windows, and the small networks that are trained on its resamples."""

from typing import NamedTuple

import numpy as np

from climbma.kernels.network import mean_output, train_network, weight_count

HIDDEN_UNITS = 8
RIDGE = 1.0


def block_rows(count: int, length: int, overlapping: bool, rng: np.random.Generator) -> np.ndarray:
    """`count` rows drawn in blocks of consecutive ones.

    The rows are whole lag windows with their targets. So a block brings its own history, and no window holds values
    from both sides of a join. Blocks that do not overlap are counted back from the last row.
    """
    length = min(length, count)
    starts = np.arange(count - length + 1) if overlapping else np.arange(count - length, -length, -length)
    rows = (rng.choice(starts, 2 * (count // length + 1))[:, None] + np.arange(length)).ravel()
    return np.resize(rows[rows >= 0], count)


class Networks(NamedTuple):
    """Trained networks (network, weight), which predict as one by their mean.

    Each has direct links from its inputs to its output, whose weights come first. The hidden layer need then learn
    only what is not linear, and a forecast does not level off where the series leaves its earlier range.
    """

    weights: np.ndarray
    hidden: int

    def predict(self, x: np.ndarray) -> np.ndarray:
        out, (direct, rest) = np.empty(len(x)), np.split(self.weights, [x.shape[1]], 1)
        mean_output(_plain(rest), _plain(x), self.hidden, out)
        return out + np.einsum("ij,j->i", x, direct.mean(0))


def trained_network(
    x: np.ndarray, y: np.ndarray, held_x: np.ndarray, held_y: np.ndarray, hidden: int, rng: np.random.Generator
) -> Networks:
    """One network for standardised x (row, input) and y, stopped when it no longer improves on the held rows."""
    direct = np.linalg.solve(np.einsum("ij,ik->jk", x, x) + RIDGE * np.eye(x.shape[1]), np.einsum("ij,i->j", x, y))
    y, held_y = (target - np.einsum("ij,j->i", inputs, direct) for inputs, target in ((x, y), (held_x, held_y)))
    rest, key = np.empty(weight_count(x.shape[1], hidden)), int(rng.integers(2**63))
    train_network(_plain(x), y, _plain(held_x.T), held_y, hidden, key, rest)
    return Networks(np.append(direct, rest)[None], hidden)


def _plain(array: np.ndarray) -> np.ndarray:
    """One type of array for the kernels, so that each compiles once."""
    return np.require(array, float, ["C", "W"])
