"""Planning a test: its power, and the units to treat."""
