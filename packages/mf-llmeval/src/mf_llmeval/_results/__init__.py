"""Predictions and selections, as the user gets them."""
