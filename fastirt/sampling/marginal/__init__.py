"""The marginal sampler: joint updates of all parameters, with theta integrated out."""
