"""The estimators that a user would run instead."""
