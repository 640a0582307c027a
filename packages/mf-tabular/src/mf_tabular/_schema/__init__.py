"""A table's columns, and their cells as codes."""
