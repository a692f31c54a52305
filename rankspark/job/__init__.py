"""The stages of a ranking job, from a table of rows to a table of scores."""
