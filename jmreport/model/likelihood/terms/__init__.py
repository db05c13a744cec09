"""The factors of a unit's complete-data likelihood, each for one block of units."""
