"""A small model with a larger one as its expert, on real replies."""
