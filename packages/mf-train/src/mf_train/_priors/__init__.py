"""Seeded generators of synthetic data. No real data enters training."""
