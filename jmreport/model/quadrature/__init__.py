"""Nodes and weights, for the random effects and for time."""
