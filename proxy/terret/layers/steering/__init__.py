"""The steering layer: before the model is asked, a policy says what the next step is, and narrows what it may call.

`rules.py` picks a rule for each entry of the history, from the history up to there alone, so its note never changes.
`narrowing.py` fits the latest rule to the request's tools. The grammar and the findings both come from that.
"""

from terret.layers.steering.narrowing import steering_edits, steering_findings, steering_for

__all__ = ["steering_edits", "steering_findings", "steering_for"]
