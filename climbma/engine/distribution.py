"""Forecast distributions for a block of cells, as plain arrays. Arguments and results are (cell, time)."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Protocol, cast

import numpy as np

from climbma.kernels.families import gamma_mixture, normal_mixture, quantiles


class Distribution(Protocol):
    """What every family's forecast can say. Where there is no forecast, or the argument is NaN, it says NaN."""

    def mean(self) -> np.ndarray: ...

    def std(self) -> np.ndarray: ...

    def quantile(self, level: float) -> np.ndarray: ...

    def cdf(self, x: np.ndarray) -> np.ndarray:
        """P(X <= x)."""

    def crps(self, y: np.ndarray) -> np.ndarray: ...

    def log_score(self, y: np.ndarray) -> np.ndarray:
        """Minus the log density at y; at an exact zero of rain, minus the log probability."""

    def sample(self, keys: np.ndarray, count: int) -> np.ndarray:
        """Draws (cell, time, sample) from each value's own stream, given by its uint64 key."""


def _sum_over_models(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("ckt,ckt->ct", weights, values)


def _scratch() -> np.ndarray:
    return np.empty((6, quantiles.SPAN))


class Normals:
    """offset + scale X, where X is a mixture of normals. A NaN scale means no forecast; a sigma of 0, certainty.

    `sigma` is (cell, model), or (cell, 1) where the models share one. `widening` (cell, time) is a factor on it.
    """

    def __init__(
        self,
        weights: np.ndarray,
        means: np.ndarray,
        sigma: np.ndarray,
        offset: Any,
        scale: np.ndarray,
        widening: np.ndarray | None = None,
    ) -> None:
        cells, members, times = means.shape
        unit = np.fmax(np.fmax.reduce(sigma, 1), 0)
        rows, self._used = (1, cells * times) if sigma.shape[1] == 1 else (cells, times)
        length = self._used + -self._used % 64  # every value takes the same vector instructions, wherever it stands
        padded = np.empty((2, rows, members, length))
        padded[..., self._used :] = 0
        ratio = np.fmax(sigma / unit[:, None].clip(1e-300), 1e-30) if sigma.shape[1] > 1 else np.ones((1, members))
        self._mixture = normal_mixture.NormalMixture(padded[0], padded[1], np.where(unit[:rows, None] > 0, ratio, 1.0))
        centre, width = np.empty((2, cells, times))
        np.multiply(unit[:, None], 1.0 if widening is None else widening, out=width)
        normal_mixture.arrange(weights, means, centre, width, self._mixture)
        self._centre, self._width, self._certain = offset + scale * centre, scale * width, unit[:, None] == 0

    def _laid_out(self, values: np.ndarray) -> np.ndarray:
        row = np.zeros(self._mixture.mean.shape[::2], values.dtype)
        row[:, : self._used] = values.reshape(len(row), -1)
        return row

    def _by_cell(self, row: np.ndarray) -> np.ndarray:
        return row[:, : self._used].reshape(self._centre.shape + row.shape[2:])

    def _at(self, kernel: Any, x: np.ndarray, *scratch: np.ndarray) -> np.ndarray:
        z, out = np.empty((2, *self._mixture.mean.shape[::2]))
        normal_mixture.standardise(np.ascontiguousarray(x - self._centre), self._width, z)
        kernel(self._mixture, z, out, *scratch)
        return self._by_cell(out)

    def mean(self) -> np.ndarray:
        return self._centre + self._width * self._by_cell(_sum_over_models(*self._mixture[:2]))

    def std(self) -> np.ndarray:
        weights, means, sigma = self._mixture
        apart = means - _sum_over_models(weights, means)[:, None]
        return self._width * np.sqrt(self._by_cell(_sum_over_models(weights, apart**2 + sigma[..., None] ** 2)))

    def quantile(self, level: float) -> np.ndarray:
        out = np.full(self._mixture.mean.shape[::2], np.inf if level else -np.inf)
        if 0 < level < 1:
            normal_mixture.normal_quantile(self._mixture, level, NormalDist().inv_cdf(level), out, _scratch())
        return self._centre + self._width * self._by_cell(out)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        if self._certain.any():  # the whole of a point mass lies at or below itself
            x = np.where(self._certain, x + 1e-12 * np.abs(x).clip(1e-80, 1e30), x)
        return self._at(normal_mixture.normal_cdf, x, _scratch())

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self._width * self._at(normal_mixture.normal_crps, y)

    def log_score(self, y: np.ndarray) -> np.ndarray:
        total = np.empty(self._mixture.mean.shape[2])
        return np.log(self._width) - self._at(normal_mixture.normal_log_density, y, total)

    def sample(self, keys: np.ndarray, count: int) -> np.ndarray:
        out = np.empty((len(self._mixture.mean), self._used, count))
        normal_mixture.normal_draws(self._mixture, self._laid_out(keys), out)
        return self._centre[..., None] + self._width[..., None] * self._by_cell(out)


class Gammas:
    """(scale X) ** (1 / power), where X is zero or a mixture of gammas. A NaN scale means no forecast."""

    def __init__(
        self,
        weights: np.ndarray,
        means: np.ndarray,
        shape: np.ndarray,
        zero: np.ndarray,
        scale: np.ndarray,
        power: float,
    ) -> None:
        self.mixture = gamma_mixture.GammaMixture(weights, means, shape, zero, _scratch())
        self.scale, self.power, self.root = scale, power, 1 / power

    def _at(self, kernel: Any, x: np.ndarray, *args: Any, scratch: tuple[np.ndarray, ...] = ()) -> np.ndarray:
        u = np.ascontiguousarray(np.clip(x, 0, 1e30) ** self.power / self.scale)
        out = np.empty_like(u)
        kernel(self.mixture, np.fmax(u, 0), *args, out, *scratch)
        return np.where(u == u, out, np.nan)

    def _moment(self, order: float) -> np.ndarray:
        """E X**r = m**r Gamma(a + r) / (Gamma(a) a**r)."""
        weights, means, shape = self.mixture[:3]
        if order == round(order):
            moment = math.prod((means + i * means / shape for i in range(1, round(order))), start=means)
        else:
            from scipy.special import poch

            moment = (means / shape) ** order * poch(shape, order)
        return self.scale**order * _sum_over_models(weights, moment)

    def mean(self) -> np.ndarray:
        return self._moment(self.root)

    def std(self) -> np.ndarray:
        return np.sqrt(np.maximum(self._moment(2 * self.root) - self.mean() ** 2, 0))

    def quantile(self, level: float) -> np.ndarray:
        out = np.where(self.mixture.zero < level, np.inf, 0.0)
        if 0 < level < 1:
            gamma_mixture.gamma_quantile(self.mixture, level, NormalDist().inv_cdf(level), out, _scratch())
        return (self.scale * out) ** self.root

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return (x >= 0) * self._at(gamma_mixture.gamma_mixture_cdf, x, scratch=(_scratch(),))

    def crps(self, y: np.ndarray) -> np.ndarray:
        score = self._at(gamma_mixture.gamma_crps, y, self.root, gamma_mixture.QUADRATURE)
        return self.scale**self.root * score + np.maximum(-y, 0)

    def log_score(self, y: np.ndarray) -> np.ndarray:
        wet = np.where(y > 0, y, 1.0)
        jacobian = np.where(
            y > 0, np.log(self.power * wet ** (self.power - 1) / self.scale), np.where(y < 0, -np.inf, 0)
        )
        return -self._at(gamma_mixture.gamma_log_density, y) - jacobian

    def sample(self, keys: np.ndarray, count: int) -> np.ndarray:
        out = np.empty((*keys.shape, count))
        gamma_mixture.gamma_draws(self.mixture, keys.copy(), out)
        return (self.scale[..., None] * out) ** self.root


class _Piecewise:
    def __init__(self, pieces: Sequence[tuple[np.ndarray, Distribution]], shape: tuple[int, int]) -> None:
        self.pieces, self.shape = pieces, shape

    def __getattr__(self, method: str) -> Any:
        def call(*args: Any) -> np.ndarray:
            out = np.full((*self.shape, *args[1:]), np.nan)
            for rows, piece in self.pieces:
                out[:, rows] = getattr(piece, method)(*(a[:, rows] if isinstance(a, np.ndarray) else a for a in args))
            return out

        return call


def piecewise(pieces: Sequence[tuple[np.ndarray, Distribution]], shape: tuple[int, int]) -> Distribution:
    """One distribution of this (cell, time) shape, from others that each cover some of its times."""
    return cast(Distribution, _Piecewise(pieces, shape))
