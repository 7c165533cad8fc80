"""The test suite: one directory for each package, and integration tests."""
