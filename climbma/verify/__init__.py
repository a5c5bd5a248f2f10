"""Held-out evidence: splits, scores, significance and the perfect-model test."""
