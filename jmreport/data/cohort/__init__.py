"""The validated study: its subjects, endpoints, hazards and new patients."""
