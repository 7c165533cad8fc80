"""The Gibbs sampler: conditional updates of theta and of blocks of parameters."""
