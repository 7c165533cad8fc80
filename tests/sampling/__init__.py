"""Tests of the samplers and their diagnostics."""
