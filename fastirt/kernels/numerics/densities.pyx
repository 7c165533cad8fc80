"""Exports the enumeration `Density` to Python. The densities are inlined from densities.pxd."""
