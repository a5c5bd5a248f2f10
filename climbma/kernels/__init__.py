"""Compiled loops over plain arrays laid out (cell, model, time). Nothing here knows xarray."""
