"""Edits of a spec that may mend a misfit, each tried on the data."""
