"""Figures from results. Each function returns a matplotlib Figure, and uses neither pyplot nor the network."""

from climbma.plot.change import change_maps
from climbma.plot.forecast import forecast_maps
from climbma.plot.plumes import plumes
from climbma.plot.regions import region_map, weight_table
from climbma.plot.series import weight_series
from climbma.plot.skill import skill_map
from climbma.plot.weights import weight_maps

__all__ = [
    "change_maps",
    "forecast_maps",
    "plumes",
    "region_map",
    "skill_map",
    "weight_maps",
    "weight_series",
    "weight_table",
]
