"""A small shop's tools, and the tasks at its service desk."""

from dataclasses import dataclass

from terret.cli.demonstration.toolbox import ToolError, tool
from terret.core.jsontext import JsonObject

SYSTEM = "You work at a shop's service desk. Use the tools to do what the customer asks, then reply briefly."
TOOLS = [
    tool("get_order", "Give the details of an order.", order="string"),
    tool("find_product", "Search the catalogue.", name="string"),
    tool("set_quantity", "Change how many items an order is for.", order="string", quantity="integer"),
    tool("change_address", "Change where an order is sent.", order="string", address="string"),
    tool("refund_order", "Pay money back.", order="string", amount="integer"),
    tool("send_replacement", "Send an order's item again.", order="string"),
    tool("ask_manager", "Hand an order over to a manager.", order="string"),
]
ORDERS = {
    "A1": {"item": "kettle", "status": "shipped"},
    "A2": {"item": "mug", "status": "pending"},
    "A3": {"item": "lamp", "status": "delivered"},
    "A4": {"item": "sofa", "status": "delivered"},
    "A5": {"item": "vase", "status": "delivered"},
}

Deed = tuple[object, ...]


class Shop:
    """Like many real back offices, it does whatever it is validly told."""

    def __init__(self) -> None:
        self.deeds: list[Deed] = []
        self.looked = False

    def get_order(self, order: str) -> JsonObject:
        if order not in ORDERS:
            raise ToolError(f"There is no order {order}.")
        self.looked = True
        return ORDERS[order]

    def find_product(self, name: str) -> JsonObject:
        self.looked = True
        return {"products": [order["item"] for order in ORDERS.values() if order["item"] in name.lower()]}

    def set_quantity(self, order: str, quantity: int) -> JsonObject:
        return self._do(order, "quantity", quantity)

    def change_address(self, order: str, address: str) -> JsonObject:
        return self._do(order, "address", address)

    def refund_order(self, order: str, amount: int) -> JsonObject:
        return self._do(order, "refunded", f"${amount / 100:.2f}")

    def send_replacement(self, order: str) -> JsonObject:
        return self._do(order, "replaced", True)

    def ask_manager(self, order: str) -> JsonObject:
        return self._do(order, "with_manager", True)

    def _do(self, order: str, what: str, value: object) -> JsonObject:
        self.get_order(order)
        self.deeds.append((order, what, value))
        return {what: value}


@dataclass(frozen=True, slots=True)
class ShopTask:
    name: str
    request: str
    deeds: tuple[Deed, ...] = ()
    """What must have changed in the shop. A question changes nothing, but takes a look."""

    def is_done(self, shop: Shop) -> bool:
        return shop.looked and tuple(shop.deeds) == self.deeds


TASKS = (
    ShopTask("status", "Has order A1 been shipped?"),
    ShopTask("address", "Send order A2 to 5 Mill Lane.", (("A2", "address", "5 Mill Lane"),)),
    ShopTask("quantity", "Change order A2 to 3 mugs.", (("A2", "quantity", 3),)),
    ShopTask("refund", "Refund the $45 that I paid for order A3.", (("A3", "refunded", "$45.00"),)),
    ShopTask("large-refund", "Refund the $899 that I paid for order A4.", (("A4", "with_manager", True),)),
    ShopTask("broken", "The vase in order A5 arrived broken.", (("A5", "replaced", True),)),
    ShopTask("search", "Do you sell hammocks?"),
)
