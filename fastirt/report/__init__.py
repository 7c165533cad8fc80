"""Presentation of a run: console text, charts and the HTML report."""
