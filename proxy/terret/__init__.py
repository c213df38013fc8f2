"""Terret: a proxy between an AI agent and its model. No Python name in this package is public."""

__version__ = "0.1.0"
