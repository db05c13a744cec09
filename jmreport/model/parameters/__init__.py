"""The vector θ that the optimizer moves, and the reported parameters that it stands for."""
