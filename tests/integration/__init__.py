"""Tests of whole commands and public functions."""
