"""The data on their own scale, alone and beside what the model simulates."""
