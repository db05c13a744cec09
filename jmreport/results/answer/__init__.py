"""The trial's answer: the estimands, and the alternative models."""
