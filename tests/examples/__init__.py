"""Tests of the BUGS examples."""
