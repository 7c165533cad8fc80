"""Helpers that are independent of item response theory."""
