"""Random numbers from a key and nothing else (SplitMix64), so that no draw depends on chunks or workers."""

import math

import numpy as np

from climbma.kernels.compiling import helper

_STEP, _FIRST, _SECOND = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@helper
def uniform(state: np.ndarray) -> float:
    """The next number in (0, 1) of the stream whose state is the one uint64 in `state`."""
    state[0] += _STEP
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * _FIRST
    z = (z ^ (z >> np.uint64(27))) * _SECOND
    return (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@helper
def normal(state: np.ndarray) -> float:
    """A standard normal draw, by Marsaglia's polar method."""
    while True:
        a, b = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        radius = a * a + b * b
        if radius < 1:
            return a * math.sqrt(-2 * math.log(radius) / radius)


@helper
def gamma(state: np.ndarray, shape: float) -> float:
    """A draw from the gamma distribution of rate 1 (Marsaglia and Tsang 2000)."""
    boost = uniform(state) ** (1 / shape) if shape < 1 else 1.0
    d = (shape + 1 if shape < 1 else shape) - 1 / 3
    while True:
        z = normal(state)
        v = (1 + z / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(uniform(state)) < 0.5 * z * z + d * (1 - v + math.log(v)):
            return boost * d * v


@helper
def choice(state: np.ndarray, weights: np.ndarray) -> int:
    """An index drawn with these probabilities."""
    left, chosen = uniform(state), 0
    for k in range(len(weights)):
        if weights[k] > 0 and left > 0:
            chosen = k
            left -= weights[k]
    return chosen
