"""Tests of the statistics and tables computed from a posterior."""
