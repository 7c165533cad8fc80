"""Readers that convert each supported source to a table of text cells."""
