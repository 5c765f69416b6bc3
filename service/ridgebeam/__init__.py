"""Ridgebeam: cross-validated, explainable regression on tables."""
