"""The parts of a hazard: baselines and associations."""
