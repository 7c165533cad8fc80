"""Model comparison by leave-one-person-out cross-validation."""
