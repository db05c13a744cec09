"""The parsers of formulas, expressions and times."""
