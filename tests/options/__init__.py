"""Tests of the option declarations."""
