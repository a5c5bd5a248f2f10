"""The look that all figures share: type, lines and the colours of models."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

INK = "#222222"
MUTED = "#666666"
NO_DATA = "#dddddd"
OTHERS = "#999999"
TEXT, SMALL = 8.0, 7.0  # font sizes in points
DASHED: dict[str, Any] = {"color": INK, "lw": 0.6, "ls": (0, (4, 3))}  # a line of reference

# Paul Tol's "muted" scheme, whose nine colours stay distinct in the common forms of colour blindness.
PALETTE = ("#332288", "#cc6677", "#117733", "#88ccee", "#882255", "#ddcc77", "#44aa99", "#aa4499", "#999933")

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.facecolor": "white",
    "axes.grid": False,
    "axes.labelcolor": INK,
    "axes.labelsize": TEXT,
    "axes.linewidth": 0.5,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlepad": 3.0,
    "axes.titlesize": TEXT,
    "axes.titley": 1.0,  # a fixed place saves measuring every tick label at each draw
    "font.family": "DejaVu Sans",
    "font.size": TEXT,
    "hatch.linewidth": 0.4,
    "legend.fontsize": SMALL,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "text.color": INK,
    "text.parse_math": False,  # a name with dollar signs stays a name
    "text.usetex": False,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "color": MUTED,
            "labelcolor": INK,
            "labelsize": SMALL,
            "major.pad": 2.0,
            "major.size": 2.5,
            "major.width": 0.5,
        }.items()
    },
}
_LOCK = threading.RLock()

P = ParamSpec("P")
R = TypeVar("R")


def styled(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function that builds a figure in climbma's style, and leave matplotlib's settings as they were."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with _LOCK, mpl.rc_context(_STYLE):
            return function(*args, **kwargs)

    return wrapper


def model_colours(importance: ArrayLike, most: int = len(PALETTE)) -> list[str]:
    """A colour for each model, given a number for each, such as its mean weight.

    Up to nine models are coloured by position, so each keeps its colour from figure to figure. Of more, the `most`
    with the largest numbers get a colour and the rest share the grey `OTHERS`.
    """
    score = np.nan_to_num(np.asarray(importance, float), nan=-np.inf)
    if score.size <= len(PALETTE):
        return list(PALETTE[: score.size])
    chosen = dict(zip(np.argsort(-score, kind="stable")[:most].tolist(), PALETTE, strict=False))
    return [chosen.get(model, OTHERS) for model in range(score.size)]


def is_dark(rgba: np.ndarray) -> np.ndarray:
    """Where white reads better than black on these colours."""
    return rgba[..., :3] @ np.array([0.299, 0.587, 0.114]) < 0.45
