"""What mf-recsys registers with the `mf` program."""
