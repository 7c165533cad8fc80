"""Detection of the persons, items and responses in a wide or long table."""
