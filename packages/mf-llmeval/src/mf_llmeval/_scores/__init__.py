"""Predicting and selecting tasks that have scores."""
