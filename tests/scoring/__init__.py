"""Tests of fastirt.scoring."""
