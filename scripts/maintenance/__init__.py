"""Tasks for maintainers."""
