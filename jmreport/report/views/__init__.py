"""Stored results, lined up as the templates show them."""
