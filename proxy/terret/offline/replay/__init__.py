"""Policies over stored episodes, through the engine that serves them, with no model."""
