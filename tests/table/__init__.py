"""Tests of fastirt.table."""
