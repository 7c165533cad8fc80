"""Posterior predictive checks of item fit, person fit and the assumptions of the model."""
