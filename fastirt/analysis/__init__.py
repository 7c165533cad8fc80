"""Statistics and tables computed from the posterior of a run."""
