"""Tests of `fit --each`."""
