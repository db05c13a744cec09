"""Covariates and visits past a subject's follow-up, borrowed from matched donors."""
