"""The Berkeley Function Calling Leaderboard on a real model, with and without Terret."""
