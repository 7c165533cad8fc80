"""Readers of item parameter tables, and the matching of anchor items to response data."""
