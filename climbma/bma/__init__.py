"""Labelled statistics: options, fits, mixtures, projections and weight series."""
