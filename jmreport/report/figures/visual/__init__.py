"""The data on their own scale, alone and beside the model."""
