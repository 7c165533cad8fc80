"""Identification of the directions in which the likelihood is invariant."""
