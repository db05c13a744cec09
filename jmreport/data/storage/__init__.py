"""The files that a spec names, and the copy of them that a run keeps."""
