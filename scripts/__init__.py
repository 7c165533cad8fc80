"""Benchmarks, simulation studies and maintenance tasks. Run them with `python -m` in a clone."""
