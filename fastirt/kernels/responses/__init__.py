"""Tokenizing and encoding of tables, and passes over sparse responses."""
