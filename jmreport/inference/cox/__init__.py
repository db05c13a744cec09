"""The Cox partial likelihood and its case deletions, on arrays."""
