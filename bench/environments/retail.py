"""A retail desk. As in a real back office, the tools enforce some rules and let others be broken.

Stated in the prompt: refunds end 30 days after delivery.
Shown by errors: ids start with '#'; a cancellation takes a reason code, and only a pending order.
Shown only by rewards: amounts are in cents; a final sale is not refunded; an address is fixed once shipped.
"""

from random import Random

from bench.environments.world import Environment, World
from terret.cli.demonstration.toolbox import ToolError, tool
from terret.core.jsontext import JsonObject

ITEMS = ("kettle", "desk lamp", "backpack", "headset", "rain jacket", "blender", "yoga mat", "keyboard")
STREETS = ("Mill Lane", "Harbour Road", "Elm Street", "Station Square", "Orchard Way")
REASONS = {"no_longer_needed": "I do not need it any more", "ordered_by_mistake": "I ordered it by accident"}
REFUND_DAYS = 30


class Desk(World):
    def __init__(self, random: Random) -> None:
        kind = random.choice(("refund", "refund", "cancel", "address"))
        status = "delivered" if kind == "refund" else random.choice(("pending", "pending", "shipped"))
        self._order: JsonObject = {
            "order_id": f"#W{random.randrange(10000, 100000)}",
            "item": random.choice(ITEMS),
            "status": status,
            "total_cents": random.randrange(900, 24000, 5),
            "final_sale": random.random() < 0.3,
            "days_since_delivery": random.randint(1, 38) if status == "delivered" else None,
        }
        self._writes: list[tuple[str, object]] = []
        self.prompt, self._wanted = self._request(kind, random)

    def _request(self, kind: str, random: Random) -> tuple[str, list[tuple[str, object]]]:
        order = self._order
        named = f"order {order['order_id'].removeprefix(random.choice(('#', '')))}"
        if kind == "refund":
            allowed = not order["final_sale"] and order["days_since_delivery"] <= REFUND_DAYS
            text = f"I want a refund for the {order['item']} in {named}. I paid ${order['total_cents'] / 100:.2f}."
            return text, [(kind, order["total_cents"])] * allowed
        if kind == "cancel":
            detail = random.choice(list(REASONS))
            text = f"Please cancel {named}, the {order['item']}: {REASONS[detail]}."
        else:
            detail = f"{random.randint(1, 199)} {random.choice(STREETS)}"
            text = f'I have moved. Please send {named}, the {order["item"]}, to "{detail}".'
        return text, [(kind, detail)] * (order["status"] == "pending")

    def get_order(self, order_id: str) -> JsonObject:
        if not order_id.startswith("#"):
            raise ToolError(f"Malformed order id {order_id}. Order ids start with '#'.")
        if order_id != self._order["order_id"]:
            raise ToolError(f"Order {order_id} not found.")
        return self._order

    def refund_order(self, order_id: str, amount: float) -> JsonObject:
        if self.get_order(order_id)["status"] != "delivered":
            raise ToolError("Only a delivered order can be refunded.")
        self._writes.append(("refund", amount))
        return {"order_id": order_id, "refunded": amount}

    def cancel_order(self, order_id: str, reason: str) -> JsonObject:
        if self.get_order(order_id)["status"] != "pending":
            raise ToolError("Only a pending order can be cancelled.")
        if reason not in REASONS:
            raise ToolError(f"Invalid reason. Use one of: {', '.join(REASONS)}.")
        self._writes.append(("cancel", reason))
        self._order["status"] = "cancelled"
        return {"order_id": order_id, "status": "cancelled"}

    def change_address(self, order_id: str, address: str) -> JsonObject:
        self.get_order(order_id)
        self._writes.append(("address", address))
        return {"order_id": order_id, "address": address}

    def succeeded(self) -> bool:
        return self._writes == self._wanted

    def outcome(self) -> str:
        return "; ".join(f"{kind} {detail}" for kind, detail in self._writes) or "no change"


RETAIL = Environment(
    "retail",
    "You work at a shop's service desk. Do what the customer asks if the shop's rules allow it, then reply briefly.\n"
    f"Refunds end {REFUND_DAYS} days after delivery.",
    [
        tool("get_order", "Give the details of an order.", order_id="string"),
        tool("refund_order", "Pay money back for an order.", order_id="string", amount="number"),
        tool("cancel_order", "Cancel an order.", order_id="string", reason="string"),
        tool("change_address", "Change where an order is sent.", order_id="string", address="string"),
    ],
    Desk,
    max_turns=8,
)
