"""Mending a history that a server would refuse, so that one bad turn does not end a conversation.

A pass takes the history's entries and gives them back, with new objects for those that it changed. What it does to an
entry depends on nothing past the next assistant message, so the model's transcript still only grows.
"""
