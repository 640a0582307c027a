"""Checked panels, from wide or long input."""
