"""Pooling of plausible values under a survey design."""
