"""Estimation, on the one likelihood."""
