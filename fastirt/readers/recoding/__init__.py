"""Conversion of cell texts to response categories, by category labels or an answer key."""
