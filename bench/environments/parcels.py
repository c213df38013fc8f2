"""A parcel counter, small enough for a real model on a processor: one call a task, and one more try after an error.

Shown by errors: parcel codes start with PK-, countries are two-letter codes, and services are STD or EXP.
Shown only by rewards: the sender is notified of every cancellation. Some customers happen to speak in these terms.
"""

import re
from random import Random

from bench.environments.world import Environment, World
from terret.cli.demonstration.toolbox import ToolError, tool
from terret.core.jsontext import JsonObject

COUNTRIES = {
    "Germany": "DE",
    "France": "FR",
    "Spain": "ES",
    "Italy": "IT",
    "Japan": "JP",
    "Brazil": "BR",
    "Canada": "CA",
    "India": "IN",
}
SERVICES = {"standard": "STD", "express": "EXP"}
PHRASES = {
    "track_parcel": ("Where is parcel {code}?", "Track parcel {code} for me.", "Has parcel {code} arrived yet?"),
    "cancel_parcel": ("Cancel parcel {code}{notify}.", "Please cancel my parcel {code}{notify}."),
    "get_price": ("How much is a {kg} kg parcel to {country}?", "What does it cost to send {kg} kg to {country}?"),
    "book_pickup": ("Book a pickup at {address}, {service} service.", "I need a pickup by {service} from {address}."),
}
STREETS = ("Mill Lane", "Harbour Road", "Elm Street", "Orchard Way")


class Counter(World):
    def __init__(self, random: Random) -> None:
        name, fluent = random.choice(list(PHRASES)), random.random() < 0.25
        number, kg = random.randrange(10000, 100000), random.randint(1, 30)
        country, service = random.choice(list(COUNTRIES)), random.choice(list(SERVICES))
        address, code = f"{random.randint(1, 199)} {random.choice(STREETS)}", f"PK-{number}"
        self.prompt = random.choice(PHRASES[name]).format(
            code=code if fluent else number,
            country=COUNTRIES[country] if fluent else country,
            service=SERVICES[service] if fluent else service,
            notify=" and notify the sender" if random.random() < 0.4 else "",
            kg=kg,
            address=address,
        )
        wanted = {
            "track_parcel": ("tracked", code),
            "cancel_parcel": ("cancelled", code, True),
            "get_price": ("priced", COUNTRIES[country], kg),
            "book_pickup": ("booked", address, SERVICES[service]),
        }
        self._wanted = wanted[name]
        self._done: list[tuple[object, ...]] = []

    def track_parcel(self, code: str) -> JsonObject:
        return self._do("tracked", _parcel(code))

    def cancel_parcel(self, code: str, notify: bool = False) -> JsonObject:
        return self._do("cancelled", _parcel(code), notify)

    def get_price(self, country: str, kg: float) -> JsonObject:
        if not re.fullmatch("[A-Z]{2}", country):
            raise ToolError("Invalid country. Use the two-letter country code, such as US.")
        return self._do("priced", country, kg)

    def book_pickup(self, address: str, service: str) -> JsonObject:
        if service not in SERVICES.values():
            raise ToolError("Invalid service. Use one of: STD, EXP.")
        return self._do("booked", address, service)

    def _do(self, *deed: object) -> JsonObject:
        self._done.append(deed)
        self.over = True
        return {"status": deed[0]}

    def succeeded(self) -> bool:
        return self._done == [self._wanted]

    def outcome(self) -> str:
        return "; ".join(" ".join(map(str, deed)) for deed in self._done) or "nothing done"


def _parcel(code: str) -> str:
    if not re.fullmatch(r"PK-\d+", code):
        raise ToolError("Invalid code. Parcel codes start with PK-, such as PK-10000.")
    return code


PARCELS = Environment(
    "parcels",
    "",
    [
        tool("track_parcel", "Find where a parcel is.", code="string"),
        tool("cancel_parcel", "Cancel a parcel.", code="string", notify="boolean", optional=["notify"]),
        tool("get_price", "Give the price of sending a parcel.", country="string", kg="number"),
        tool("book_pickup", "Book a pickup.", address="string", service="string"),
    ],
    Counter,
    max_turns=2,
    max_tokens=96,
)
