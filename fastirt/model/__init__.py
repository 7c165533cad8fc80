"""Model specification, and its compilation into the arrays that the samplers read."""
