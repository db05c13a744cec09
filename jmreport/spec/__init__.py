"""What was asked: the study spec, its formulas and its expressions."""

from jmreport.spec.loading import SpecFile, load_spec
from jmreport.spec.study import Spec

__all__ = ["Spec", "SpecFile", "load_spec"]
