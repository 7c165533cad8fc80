"""Tables of item and population parameters."""
