"""What `estimate_att` returns, and the ways to check and show it."""
