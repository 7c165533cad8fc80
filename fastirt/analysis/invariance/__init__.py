"""Measurement invariance: differential item functioning and item parameter drift."""
