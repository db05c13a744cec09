"""A formula's names and terms, checked against the data and frozen."""
