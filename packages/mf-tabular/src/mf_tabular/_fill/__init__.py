"""Fills and intervals in codes, for tables and for rows in time."""
