"""What an approach is given: the whole records of some cells."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from climbma.common.memo import Value, kept_in
from climbma.engine.plan import Plan, Window
from climbma.kernels.layout import gather

FOLDS_KEPT = 5  # every block goes through the folds with the same anchors


@dataclass(frozen=True)
class Block:
    """Forecasts and observations in any float type and layout. `gather` makes working copies of them."""

    f: np.ndarray  # (cell, model, time)
    y: np.ndarray  # (cell, time); with no times when new output is forecast
    shape: tuple[int, ...] = ()  # the grid that the cells form, where there is a halo
    area: np.ndarray | None = None  # (region, cell): for `over`, consecutive cells form regions with one fit each
    position: np.ndarray | None = None  # (cell, 4), for an approach with anchors: see `anchors.positions`
    anchors: "Block | None" = None  # the cells that stand for the whole region, at the same times
    gathered: bool = False  # whether f and y are as `gather` gives them
    kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A result that all who work on this block share."""
        return kept_in(self.kept, key, compute)

    def latest(self, name: str, key: Hashable, compute: Callable[[], Value], most: int = 1) -> Value:
        """As `once`, for large results: only the last `most` of this name are kept."""
        held = self.kept.get(name, {})
        if key not in held:
            held = self.kept[name] = dict([*held.items(), (key, compute())][-most:])
        return held[key]

    @property
    def working_f(self) -> np.ndarray:
        """f as kernels take it, to be read only."""
        return self.f if self.gathered else gather(self.f)

    def in_window(self, window: Window, key: Hashable, compute: Callable[[], Value]) -> Value:
        """As `once`, for what the approaches share in one window. It goes before the next window's is made."""
        return kept_in(self.latest("window", window.key, dict), key, compute)

    def at(self, rows: np.ndarray) -> "Block":
        """The block as new model output at some of its times."""

        def at_rows() -> "Block":
            every = np.array_equal(rows, np.arange(self.f.shape[2]))
            return self._with(self.f if every else gather(self.f, rows), self.y[:, :0])

        own = self.latest("rows", rows.tobytes(), at_rows)
        return replace(own, anchors=self.anchors and self.anchors.at(rows))

    def seen_by(self, window: Window, most: int = 1) -> "Block":
        """The block as a window may train on it: with no trace of held-out observations in the forecasts."""
        if not (hide := window.hide):
            return self
        own = self.latest("hidden", window.key, lambda: self._with(hide(self.f, self.y), self.y), most)
        return replace(own, anchors=self.anchors and self.anchors.seen_by(window, FOLDS_KEPT))

    def with_forecasts(self, f: np.ndarray) -> "Block":
        """The same cells and observations with other predictors."""
        return self._with(f, self.y)

    def _with(self, f: np.ndarray, y: np.ndarray) -> "Block":
        return replace(self, f=f, y=y, gathered=False, kept={})

    def training(self, window: Window, plan: Plan, cyclic: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Working copies of f and y in a window, and the sample weights (cell, time).

        If a cycle is to be fitted, f is missing where y is: from other years, a trend would pass for bias.
        """
        f, y = gather(self.f, window.some_rows), gather(self.y, window.some_rows)
        s = plan.sample_weights(window) if len(window.rows) else np.zeros(1)
        if not len(window.rows):
            y[:] = np.nan
        if cyclic and (unobserved := np.isnan(y)).any():
            np.copyto(f, np.nan, where=unobserved[:, None])
        return f, y, np.tile(s, (len(y), 1))
