"""Tests of the charts, the plots and the HTML report."""
