"""The tables and plots that belong to one chapter."""
