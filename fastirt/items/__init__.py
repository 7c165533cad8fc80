"""Item families, item banks and item response functions, independent of samplers and files."""
