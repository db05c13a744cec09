"""Compares the primary model with its alternatives: one scale, one precision, and tests."""
