"""The objects that the public functions return for runs and studies."""
