"""What the agents in this folder share. Each is run with Terret's address, or the model's, as its argument."""

import sys

TERRET = sys.argv[1]
TASK = "Record the number 42."


def record(number: int) -> str:
    """Record a number.

    Args:
        number: The number to record.
    """
    return f"recorded-{number}"


def look(place: str) -> str:
    """Look in a place.

    Args:
        place: Where to look.
    """
    return "A pen and a ledger."
