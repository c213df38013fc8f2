"""The one reading of a conversation, which every layer, the controller and the offline commands share.

A `History` has one `Event` for each entry of the transcript. An event holds what the user said, what the client
injected, and *steps*: each a call with its result, its outcome and its source.
"""

from terret.layers.history.events import Event, History, Step

__all__ = ["Event", "History", "Step"]
