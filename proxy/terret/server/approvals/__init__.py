"""Approval by a person. `store/holds.py` has the states, and `engine/approvals.py` what a turn makes of a decision."""
