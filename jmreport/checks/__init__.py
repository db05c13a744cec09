"""Checks of a fitted model: one kind a file, over one shared simulated reference."""
