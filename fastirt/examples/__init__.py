"""The two BUGS examples, LSAT and Bones: their data, models and derived quantities."""
