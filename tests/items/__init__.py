"""Tests of fastirt.items."""
