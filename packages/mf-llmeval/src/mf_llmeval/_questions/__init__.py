"""Predicting and selecting single questions."""
