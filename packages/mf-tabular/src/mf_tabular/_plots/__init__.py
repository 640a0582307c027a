"""Pictures of gaps and fills."""
