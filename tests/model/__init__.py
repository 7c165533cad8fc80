"""Tests of `fastirt.model`."""
