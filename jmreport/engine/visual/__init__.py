"""The records behind the report's pictures of the data, alone and beside the model."""
