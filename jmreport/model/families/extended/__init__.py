"""Families that add something to another: a changing spread, serial correlation or limits."""
