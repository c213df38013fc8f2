"""One small environment that many tests share."""

from tests.support.chat import call, reply, tool, user

REFUND = tool(
    "refund_order",
    {"order_id": {"type": "string"}, "amount": {"type": "integer"}},
    ["order_id", "amount"],
    "Refund an order.",
)
ASK = {"messages": [user("Refund order A1.")], "tools": [REFUND]}


def refund(amount, text=None, call_id="call_1"):
    return reply(text, call("refund_order", {"order_id": "A1", "amount": amount}, call_id))


GOOD, SLOPPY, TOO_LARGE = refund(500), refund("500"), refund(99999)
INCOMPLETE = reply(None, call("refund_order", {"order_id": "A1"}))
CUT = reply(None, call("refund_order", '{"order_id": "A1", "amount": 5'), finish="length")
REFUNDED = [("refund_order", {"order_id": "A1", "amount": 500})]


def guard(effect="deny", more=""):
    return f"""\
version: 1
guards:
  - name: refund-limit
    tool: refund_order
    when: args.amount > 10000
    effect: {effect}
    say: Refunds above 100.00 need a manager.
{more}"""


def note(text):
    return f"version: 1\ncontract:\n  tools:\n    refund_order:\n      note: {text}\n"
