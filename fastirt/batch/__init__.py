"""Studies: a separate fit for each value of a column (`fit --each`)."""
