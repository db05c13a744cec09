"""Questions about a study's checks and runs, rather than about its model."""
