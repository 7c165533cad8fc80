"""Item response functions, the latent density, and the parameterization of a model."""
