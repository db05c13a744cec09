"""What a user's files seem to hold, for a first spec."""
