"""What a run found, as typed values and as files. Nothing here can compute a result."""

from jmreport.results.study import Results

__all__ = ["Results"]
