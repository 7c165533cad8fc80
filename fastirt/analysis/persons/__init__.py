"""Tables about individual persons: scores, plausible values, ranks and imputed responses."""
