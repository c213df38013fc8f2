"""Real agent clients against a scripted model, with and without Terret."""
