"""Changing a request that its upstream would refuse, so that one bad turn does not end a conversation.

The passes over a history belong to each dialect, in its `healing.py`.
"""
