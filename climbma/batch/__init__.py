"""Recipes, and their runs in tiles on a laptop or a cluster."""
