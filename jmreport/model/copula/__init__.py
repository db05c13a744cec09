"""Endpoints measured once, each with its own regression, joined by a Gaussian copula."""

from jmreport.model.copula.model import MOST_ENDPOINTS, CopulaModel

__all__ = ["MOST_ENDPOINTS", "CopulaModel"]
