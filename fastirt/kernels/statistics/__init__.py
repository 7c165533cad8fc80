"""Convergence diagnostics, and the residual sums behind the checks of model fit."""
