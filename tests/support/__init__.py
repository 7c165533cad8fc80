"""Reference implementations and helpers that tests and scripts share."""
