"""The structural model: the distribution of the latent trait, groups and regression."""
