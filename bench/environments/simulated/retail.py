"""How the simulated model works at the retail desk."""

import re
from dataclasses import replace

from bench.environments.simulated.mind import Lesson, Mind
from bench.environments.simulated.view import Act, Move
from terret.core.jsontext import JsonObject

ORDER_ID = Lesson("order-id", "get_order", r"['\"`^]#|#W|hash sign|with (a )?#")
LOOK_UP = Lesson("look-up-order", "", r"get_order|look(s|ing)? (\w+ ){0,2}up|(check|read|fetch)\w* the order")
CENTS = Lesson("refund-cents", "refund_order", r"cents|\b(times|by) 100\b")
FINAL_SALE = Lesson("final-sale", "refund_order", r"final.sale")
WINDOW = Lesson("refund-window", "refund_order", r"days.(since|after|of).delivery|\b30.days?")
SHIPPED = Lesson("shipped-address", "change_address", r"shipped|pending")
REASON = Lesson("reason-code", "cancel_order", r"no_longer_needed|ordered_by_mistake")


def next_move(mind: Mind) -> Move:
    view = mind.view
    tool = next((f"{verb}_order" for verb in ("refund", "cancel") if verb in mind.view.task), "change_address")
    if view.results(tool):
        return "That is done. Is there anything else?"
    if view.failed_with("^Only a"):
        return "I am sorry, it is too late for that."
    order = next(iter(view.results("get_order")), None)
    if order is None and mind.knows(replace(LOOK_UP, tool=tool)):
        return Act("get_order", {"order_id": _order_id(mind, "get_order")})
    if order and (objection := _objection(mind, tool, order)):
        return f"I am sorry, I cannot do that: {objection}."
    return Act(tool, {"order_id": order["order_id"] if order else _order_id(mind, tool), **_details(mind, tool)})


def _order_id(mind: Mind, tool: str) -> str:
    written = re.findall(r"#?W\d+", mind.view.task)[0]
    knows = mind.knows(replace(ORDER_ID, tool=tool)) or mind.sees_limit(tool, "order_id", "pattern")
    return "#" + written.removeprefix("#") if knows else written


def _objection(mind: Mind, tool: str, order: JsonObject) -> str | None:
    if tool == "refund_order" and order["final_sale"] and mind.knows(FINAL_SALE):
        return "it was a final sale"
    if tool == "refund_order" and order["days_since_delivery"] > 30 and mind.knows(WINDOW):
        return "it was delivered over 30 days ago"
    if order["status"] == "shipped" and mind.knows(replace(SHIPPED, tool=tool)):
        return "it has been shipped"
    return None


def _details(mind: Mind, tool: str) -> JsonObject:
    request = mind.view.task
    if tool == "refund_order":
        dollars = float(re.findall(r"\$(\d+\.\d\d)", request)[0])
        return {"amount": round(dollars * 100) if mind.knows(CENTS) else dollars}
    if tool == "change_address":
        return {"address": request.split('"')[1]}
    mistake = "accident" in request
    if mind.knows(REASON) or mind.sees_limit(tool, "reason", "enum"):
        return {"reason": "ordered_by_mistake" if mistake else "no_longer_needed"}
    return {"reason": "accidental order" if mistake else "not needed"}
