"""A leaderboard, and what is known of its tasks."""
