"""Cython kernels. The samplers run without the GIL and report failure by their return values."""
