"""Arithmetic on positions along an axis, and on windows: a slice along each dimension of cells."""

import numpy as np

Window = tuple[slice, ...]


def window_shape(window: Window) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)


def distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` for integers that are mostly in order, which a merge sort passes through far faster than a hash."""
    if (numbers[1:] > numbers[:-1]).all():
        return numbers
    ordered = np.sort(numbers, kind="stable")
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Some positions as a slice, which copies nothing, if they are consecutive."""
    is_run = positions[-1] - positions[0] == positions.size - 1 and (positions[1:] > positions[:-1]).all()
    return slice(positions[0], positions[-1] + 1) if is_run else positions


def ranges(first: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The runs of integers that start at `first` and have lengths `counts`, end to end."""
    return np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
