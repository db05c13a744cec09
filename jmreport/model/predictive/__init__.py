"""The distribution of a new measurement or event, given a history."""
