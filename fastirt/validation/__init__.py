"""Validation of response data and of model identifiability before a fit."""
