"""Tests of the conversion of files and frames to tables of cells."""
