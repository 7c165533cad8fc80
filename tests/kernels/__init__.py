"""Tests of the Cython kernels."""
