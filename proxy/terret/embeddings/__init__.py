"""Embedding models, for finding skills by meaning."""
