"""The settings of each kind of check."""
