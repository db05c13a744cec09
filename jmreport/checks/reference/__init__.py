"""Replicates, and how a statistic is ranked and judged against them."""
