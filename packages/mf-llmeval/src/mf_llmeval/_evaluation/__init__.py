"""Errors on held-out models."""
