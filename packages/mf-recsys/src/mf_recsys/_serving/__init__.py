"""Predictions and lists, from the fitted models."""
