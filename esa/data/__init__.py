"""Datasets, and their splits into tasks."""
