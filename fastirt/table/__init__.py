"""The `Table` result type and its CSV serialization."""
