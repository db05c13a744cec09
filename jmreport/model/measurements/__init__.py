"""How an endpoint's values are distributed, given the random effects."""
