"""Option declarations, from which the CLI options and the Python keywords are generated."""
