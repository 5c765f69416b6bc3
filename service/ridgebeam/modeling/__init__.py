"""Fitting a model and using it. Nothing here knows HTTP or a database."""
