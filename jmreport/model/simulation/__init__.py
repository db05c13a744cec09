"""New random effects, events, visits and measurements from a model."""
