"""What mf-llmeval registers with the `mf` program."""
