"""Experiments, their recipes, the store of finished runs, and sweeps."""
