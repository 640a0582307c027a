"""Placebo studies that compare the methods."""
