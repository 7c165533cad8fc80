"""The posterior with theta integrated out, and the moves of the marginal sampler."""
