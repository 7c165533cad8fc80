"""Posterior samplers, their warm-up, and convergence diagnostics."""
