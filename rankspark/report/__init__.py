"""Boards as HTML: the report, a notebook's view and the history page. Imports no Spark."""
