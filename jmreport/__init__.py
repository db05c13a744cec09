"""Checks of joint models, from a study spec to a validation report."""
