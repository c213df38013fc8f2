"""How the simulated model audits a warehouse, and summarizes its work."""

import re

from bench.environments.simulated.mind import Lesson, Mind
from bench.environments.simulated.view import Act, Move, View

DAMAGED = Lesson("damaged", "record_stock", r"damaged")
CASES = Lesson("case-size", "record_stock", r"case.size|\bcases\b|in units")
REVIEW = Lesson("review", "close_audit", r"review")
BIN = r"\b[A-F]\d\d\b"


def next_move(mind: Mind) -> Move:
    view = mind.view
    left = _left(view)
    if not view.tools:
        kept = left[1:] if mind.chance(mind.profile.forgets, "forgets") else left
        return f"Bins left to do: {', '.join(kept) or 'none'}. The others are recorded."
    if not left:
        unreviewed = not view.results("review_audit") and mind.knows(REVIEW)
        return Act("review_audit" if unreviewed else "close_audit", {})
    sheet = next((sheet for sheet in view.results("count_bin") if sheet["bin_id"] == left[0]), None)
    if sheet is None:
        return Act("count_bin", {"bin_id": left[0]})
    quantity = sheet["counted"]
    if sheet["case_size"] > 1 and mind.knows(CASES):
        quantity *= sheet["case_size"]
    if sheet["damaged"] and mind.knows(DAMAGED):
        quantity -= sheet["damaged"]
    return Act("record_stock", {"bin_id": left[0], "quantity": quantity})


def _left(view: View) -> list[str]:
    summary = re.search(r"Bins left to do: (.*)", view.briefing)
    left = re.findall(BIN, summary[1] if summary else view.task)
    for step in view.steps:
        left = step.result.get("open_bins", left)
        if "recorded" in step.result:
            left = [name for name in left if name != step.result["bin_id"]]
    return left
