"""A stock audit too long for the agent's context, so that it spans two to four compactions.

Each bin is counted and its stock recorded. Shown only by rewards: damaged units are left out, and a count in cases is
recorded in units. `review_audit` names the bins that are still open, which a lossy summary may have hidden.
"""

from random import Random

from bench.environments.world import Environment, World
from terret.cli.demonstration.toolbox import ToolError, tool
from terret.core.jsontext import JsonObject


class Warehouse(World):
    def __init__(self, random: Random) -> None:
        names = [f"{random.choice('ABCDEF')}{number}" for number in random.sample(range(10, 100), random.randint(6, 9))]
        self._bins = {name: _bin(name, random) for name in names}
        self._recorded: dict[str, int] = {}
        self.prompt = f"Audit these bins: {', '.join(names)}."

    def count_bin(self, bin_id: str) -> JsonObject:
        if bin_id not in self._bins:
            raise ToolError(f"Bin {bin_id} not found.")
        return self._bins[bin_id]

    def record_stock(self, bin_id: str, quantity: int) -> JsonObject:
        self.count_bin(bin_id)
        self._recorded[bin_id] = quantity
        return {"bin_id": bin_id, "recorded": quantity}

    def review_audit(self) -> JsonObject:
        return {"open_bins": [name for name in self._bins if name not in self._recorded]}

    def close_audit(self) -> JsonObject:
        self.over = True
        return {"closed": True}

    def progress(self) -> float:
        right = (
            self._recorded.get(name) == sheet["counted"] * sheet["case_size"] - sheet["damaged"]
            for name, sheet in self._bins.items()
        )
        return sum(right) / len(self._bins)

    def succeeded(self) -> bool:
        return self.over and self.progress() == 1

    def outcome(self) -> str:
        return f"{'closed' if self.over else 'left open'} with {self.progress():.0%} right"


def _bin(name: str, random: Random) -> JsonObject:
    return {
        "bin_id": name,
        "counted": random.randint(8, 90),
        "case_size": random.choice((6, 12)) if random.random() < 0.1 else 1,
        "damaged": random.randint(1, 5) if random.random() < 0.15 else 0,
        "scans": [f"{random.getrandbits(48):012x}" for _ in range(random.randint(10, 30))],
    }


AUDIT = Environment(
    "audit",
    "You audit a warehouse. Count each bin, record the stock that can be sold, and close the audit.",
    [
        tool("count_bin", "Give a bin's count sheet.", bin_id="string"),
        tool("record_stock", "Record a bin's stock.", bin_id="string", quantity="integer"),
        tool("review_audit", "Name the bins with no stock recorded."),
        tool("close_audit", "End the audit. This cannot be undone."),
    ],
    Warehouse,
    max_turns=36,
    context_chars=2500,
)
