"""What a run records of its software, settings and origin."""
