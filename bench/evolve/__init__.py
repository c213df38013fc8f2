"""What `terret evolve` gains on unseen tasks, and how its guards do on recorded episodes."""
