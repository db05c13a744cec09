"""From a table to the rows that one source of the spec stands for, with a record of the rest."""
