"""Ratings and events, from whatever holds them."""
