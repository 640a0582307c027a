"""What mf-tabular registers with the `mf` program."""
