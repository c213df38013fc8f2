"""What `terret evolve` gains on unseen tasks."""
