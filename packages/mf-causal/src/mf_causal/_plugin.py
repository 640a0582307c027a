"""What mf-causal registers with the `mf` program."""
