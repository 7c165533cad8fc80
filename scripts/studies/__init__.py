"""Simulation studies and comparisons that are too long for the test suite."""
