"""Dynamic risk predictions at landmarks, and their accuracy."""
