"""Fits and updates, run in other processes, at once or as durable jobs."""
