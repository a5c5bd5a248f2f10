"""The uncorrected ensemble, as a distribution. Each model counts once, whatever its members."""

from collections.abc import Hashable
from functools import cache

import numpy as np

from climbma.common.memo import kept_in
from climbma.engine.plan import has_members
from climbma.kernels import scores


def _member_weights(f: np.ndarray, group: np.ndarray) -> np.ndarray:
    """One over the number of its model's members that are present, for each of (cell, member, time)."""
    present = np.isfinite(f)
    counts = np.stack([present[:, group == g].sum(1) for g in range(group.max() + 1)], 1)
    return present / counts.clip(1)[:, group]


def quantiles_of_sorted(values: np.ndarray, count: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """NumPy's quantiles along a sorted last axis whose first `count` values are numbers, at far less than its cost."""
    position = ((count - 1).clip(0) * levels).round(9)
    under, over = (np.take_along_axis(values, rounded(position).astype(int), -1) for rounded in (np.floor, np.ceil))
    return under + (over - under) * (position % 1)


@cache
def _network(size: int) -> np.ndarray:
    """The pairs to put in order, in turn, to sort this many values: Batcher's merge exchange."""
    pairs, top = [], 1 << max(size - 1, 1).bit_length() - 1
    for p in (top >> i for i in range(top.bit_length())):
        q, r, d = top, 0, p
        while d:
            pairs += [(i, i + d) for i in range(size - d) if i & p == r]
            q, r, d = q // 2, p, q - p
    return np.array(pairs, np.int64).reshape(-1, 2)


class Members:
    """The empirical distribution of f (cell, member, time), which is sorted in place. It has no density."""

    def __init__(self, f: np.ndarray, group: np.ndarray) -> None:
        weighted = has_members(group)
        self.values, self.weights = f, np.ascontiguousarray(_member_weights(f, group)) if weighted else np.empty_like(f)
        scores.sort_members(self.values, self.weights, _network(len(group)), weighted)
        self._quantiles: dict[Hashable, np.ndarray] = {}

    def _expect(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("ckt,ckt->ct", self.weights, values)

    def _new(self) -> np.ndarray:
        return np.empty_like(self.values[:, 0], order="C")

    def mean(self) -> np.ndarray:
        return self._expect(self.values)

    def std(self) -> np.ndarray:
        return np.sqrt(self._expect((self.values - self.mean()[:, None]) ** 2))

    def quantile(self, level: float) -> np.ndarray:
        def find() -> np.ndarray:
            scores.ensemble_quantile(self.values, self.weights, level, out := self._new())
            return out

        return kept_in(self._quantiles, level, find)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        scores.ensemble_cdf(self.values, self.weights, np.ascontiguousarray(x), out := self._new())
        return out

    def crps(self, y: np.ndarray, fair: bool = False) -> np.ndarray:
        scores.ensemble_crps(self.values, self.weights, np.ascontiguousarray(y), fair, out := self._new())
        return out

    def log_score(self, y: np.ndarray) -> np.ndarray:
        return np.full_like(y, np.nan)

    def sample(self, keys: np.ndarray, count: int) -> np.ndarray:
        from climbma.kernels.families.normal_mixture import NormalMixture, normal_draws

        points = NormalMixture(np.nan_to_num(self.weights), self.values, np.zeros(self.values.shape[:2]))
        normal_draws(points, keys.copy(), out := np.empty((*keys.shape, count)))
        return np.where(np.isfinite(self.weights[:, 0, :, None]), out, np.nan)
