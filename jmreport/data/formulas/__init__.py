"""Expressions and design matrices, evaluated at any subject and time."""
