"""Reading leaderboards from tables and result files."""
