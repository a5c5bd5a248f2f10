"""Figures from results. Each function returns a matplotlib Figure, and uses neither pyplot nor the network."""

from climbma.plot.forecast import forecast_maps
from climbma.plot.series import weight_series
from climbma.plot.skill import skill_map
from climbma.plot.weights import weight_maps

__all__ = [
    "forecast_maps",
    "skill_map",
    "weight_maps",
    "weight_series",
]
