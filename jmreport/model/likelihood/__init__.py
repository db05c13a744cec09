"""Each subject's integral over the random effects, with its scores and information."""
