"""Scoring of persons on a bank of items with known parameters."""
