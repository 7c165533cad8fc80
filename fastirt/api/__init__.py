"""The public functions. Their keywords are the names of the command-line options."""
