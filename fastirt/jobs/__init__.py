"""The kinds of run, and the runner that samples them into a run file."""
