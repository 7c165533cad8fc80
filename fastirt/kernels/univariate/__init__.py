"""Samplers for univariate log densities, independent of any item response model."""
