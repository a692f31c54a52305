"""Kernels and solvers. Nothing here imports Spark: a solver is handed blocks that it can sweep."""
