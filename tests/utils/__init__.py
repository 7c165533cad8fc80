"""Tests of fastirt.utils."""
