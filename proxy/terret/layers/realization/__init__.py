"""From what the model wrote to what it meant: rescue, repair, and findings on what has no single reading."""
