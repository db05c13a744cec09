"""Summaries over time, by arm, that are taken of the data and of each replicate alike."""
