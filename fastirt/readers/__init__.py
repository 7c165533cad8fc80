"""Readers that convert files, arrays and data frames to responses and item banks."""
