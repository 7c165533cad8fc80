"""Vectorizable arithmetic, random variates and scalar log densities."""
