"""A run as one self-contained page. Imports no Spark."""
