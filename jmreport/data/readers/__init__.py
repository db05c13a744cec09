"""Files of every format as tables of text, and what that text means."""
