"""Tests of fastirt.validation."""
