"""The statistics that users write, and the columns that checks ask for."""
