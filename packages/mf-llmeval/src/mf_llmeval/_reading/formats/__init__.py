"""One reader for each evaluation tool."""
