"""A fitted model for notebooks: no checks, and no files."""

from jmreport.engine.fitted.model import FittedModel, fit

__all__ = ["FittedModel", "fit"]
