"""Likelihoods of responses on a grid of theta, and their integrals."""
