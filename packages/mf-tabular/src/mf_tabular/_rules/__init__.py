"""The rules `where` and `derived`."""
