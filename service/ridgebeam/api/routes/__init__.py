"""The routes, each a thin layer over an operation."""
