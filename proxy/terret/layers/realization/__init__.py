"""Realization: from what the model wrote to the calls that it meant. `realize.py` is the entry point.

To *rescue* is to take a call out of text. To *repair* is to change a call that has exactly one valid reading. Anything
else that is wrong becomes a finding, and the model is asked again.
"""
