"""Tests of fastirt.readers.banks."""
