"""MATLAB files (v5 and v7.3) as tables: a T x K matrix of forecasts, a vector of observations, perhaps dates."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from climbma.common.errors import InputError, did_you_mean
from climbma.data.dates import from_serials
from climbma.data.notes import listing
from climbma.data.pieces import OBS_NAME, Request
from climbma.data.sheets import Sheet

_TIME = re.compile(r"t|times?|dates?|datenums?|datevec|tvec|years?|yrs?|months?|days?", re.IGNORECASE)
_NAMES = re.compile(r"(?:model_?)?(?:names?|labels?)|models?", re.IGNORECASE)
_MOST_DEPTH = 16


def _leaves(content: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays of numbers or text in nested structs, by dotted names. A struct array's fields become matrices."""
    if depth > _MOST_DEPTH:
        raise InputError(f"its structs are nested over {_MOST_DEPTH} deep. Save the matrices at the top level.")
    if isinstance(content, dict):
        for key, value in content.items():
            if not key.startswith(("__", "#")):
                yield from _leaves(value, f"{name}.{key}".lstrip("."), depth + 1)
    elif isinstance(content, list) and content and not all(isinstance(part, str) for part in content):
        if (
            len({np.shape(part) for part in content}) == 1
            and np.ndim(content[0]) < 2
            and not isinstance(content[0], dict)
        ):
            yield name, np.array(content).T
        else:
            for i, part in enumerate(content, 1):
                yield from _leaves(part, f"{name}({i})", depth + 1)
    elif (array := np.asarray(content)).dtype.kind in "fiuU" and array.size > 1:
        yield name, array


def _load(path: Path) -> dict[str, np.ndarray]:
    from pymatreader import read_mat
    from scipy.io.matlab import MatReadError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of classes that it skips, which the refusals below mention
            return dict(_leaves(read_mat(str(path))))
    except (OSError, ValueError, TypeError, IndexError, MatReadError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"it cannot be read as a MATLAB file ({error}). Save it with -v7 or -v7.3.") from error


def _last(name: str) -> str:
    return name.rsplit(".", 1)[-1]


def _find(arrays: dict[str, np.ndarray], wanted: str) -> str:
    found = [name for name in arrays if wanted in (name, _last(name))]
    if len(found) != 1:
        raise InputError(f"it has no single variable {wanted!r}. {did_you_mean(wanted, found or arrays)}")
    return found[0]


def _time_columns(arrays: dict[str, np.ndarray], rows: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        word = _last(name).lower()
        if len(array) == rows and array.ndim == 2 and array.shape[1] in (2, 3, 6):
            columns |= dict(zip(("year", "month", "day", "hour"), array.T, strict=False))
        elif array.shape == (rows,):
            dates = None if array.dtype.kind == "U" else from_serials(array.astype(float))
            part = next(
                (part for part in ("year", "month", "day") if word.startswith((part, part.replace("ea", "")))), "date"
            )
            columns["date" if dates is not None else part] = np.char.strip(
                (array if dates is None else dates).astype(str)
            ).astype(object)
    return columns


def _rows(matrix: np.ndarray, n_times: list[int], n_models: int) -> int:
    """How many times a lone matrix holds: as many as the observations, or what a fit's models leave, or its rows."""
    if n_models in matrix.shape:
        return matrix.size // n_models
    return next((size for size in matrix.shape if size in n_times), len(matrix))


def read_matlab(path: Path, variable: str | None, obs_name: str | None, request: Request, n_times: list[int]) -> Sheet:
    """The forecasts as a column for each model, with a column `obs` if the file has observations.

    `variable` and `obs_name` name the two. The request's variable serves if the file has a matrix or struct so called.
    `n_times` has the length of the observations, if another table holds them.
    """
    arrays, observed, guess = _load(path), request.observed, request.variable
    if variable is None and any(
        name.startswith(f"{guess}.") or (guess in (name, _last(name)) and (own.ndim == 1) == observed)
        for name, own in arrays.items()
    ):
        variable = guess
    if variable and (inside := {name: own for name, own in arrays.items() if name.startswith(f"{variable}.")}):
        arrays, variable = inside, None
    named = {
        _find(arrays, name)
        for name in (variable, obs_name)
        if name and any(name in (own, _last(own)) for own in arrays)
    }
    times = {name: own for name, own in arrays.items() if _TIME.fullmatch(_last(name)) and name not in named}
    times = {
        name: own for name, own in times.items() if _last(name) != "T" or (own.ndim == 1 and np.all(np.diff(own) > 0))
    }
    values = {
        name: own for name, own in arrays.items() if name not in times and own.dtype.kind != "U" and own.ndim <= 2
    }
    if not values:
        raise InputError(
            "it holds no matrix or vector of numbers. MATLAB's table, timetable and datetime cannot be read: "
            "save plain arrays and datenums."
        )
    n_models = 0 if observed or times else len(set(request.known))
    if [own.shape for own in values.values()] == [(n_models,)] and not {path.stem, *values} & {*request.known}:
        values = {name: own[None] for name, own in values.items()}  # one new forecast from each of a fit's models
    matrices = [name for name, own in values.items() if own.ndim == 2]
    if variable and not observed:
        matrices = [_find(values, variable)]
    if len(matrices) > 1 and not observed:
        raise InputError(f"it has several matrices ({listing(matrices)}). Choose the forecasts with `variable`.")
    sizes = {size for name in matrices for size in values[name].shape}
    vectors = [
        name
        for name, own in values.items()
        if own.ndim == 1 and name not in matrices and (not sizes or own.size in sizes)
    ]
    vectors = [name for name in vectors if values[name].size == max(values[other].size for other in vectors)]
    wanted = (variable if observed else None) or obs_name
    obs = [_find(values, wanted)] if wanted else [name for name in vectors if OBS_NAME.fullmatch(_last(name))]
    if not obs and (observed or matrices):
        obs = vectors
    if len(obs) > 1 or (observed and (not obs or values[obs[0]].ndim > 1)):
        shapes = listing(f"{name} {' x '.join(map(str, own.shape))}" for name, own in values.items())
        raise InputError(f"it has no one vector that is plainly the observations ({shapes}). Name it: obs='y'.")
    columns = {"obs": values[obs[0]]} if obs else {}
    if matrices and not observed:
        matrix = values[matrices[0]].reshape(len(values[matrices[0]]), -1)
        lengths = [len(own) for own in (*columns.values(), *times.values())] or [_rows(matrix, n_times, n_models)]
        matrix = matrix if len(matrix) == lengths[0] or matrix.shape[1] != lengths[0] else matrix.T
        if obs and len(matrix) != lengths[0]:
            raise InputError(
                f"{matrices[0]} has {len(matrix)} rows, but {obs[0]} has {lengths[0]}. Give them the same times."
            )
        texts = [
            name
            for name, own in arrays.items()
            if own.dtype.kind == "U" and own.shape == matrix.shape[1:] and name not in times
        ]
        texts.sort(key=lambda name: not _NAMES.fullmatch(_last(name)))
        names = np.char.strip(arrays[texts[0]]).tolist() if texts else []
        if len(set(names) - {"obs"}) != matrix.shape[1]:
            names = [f"model{k}" for k in range(1, matrix.shape[1] + 1)]
        columns |= dict(zip(names, matrix.T, strict=True))
    elif not observed:
        columns |= {_last(name): values[name] for name in vectors if name not in obs}
    rows = len(next(iter(columns.values())))
    return Sheet(_time_columns(times, rows) | columns, [f"row {i}" for i in range(1, rows + 1)])
