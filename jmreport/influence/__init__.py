"""Who drives the estimates: case deletions, and a card for each leading subject."""
