"""Typed columns to φ(x), in blocks."""
