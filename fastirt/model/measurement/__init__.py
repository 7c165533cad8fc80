"""The measurement model: item parameters, their priors, and anchors."""
