"""The conditional updates of the Gibbs sampler."""
