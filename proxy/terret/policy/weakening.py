"""Whether a reload takes protection away. A folder that is half copied looks just like one that does."""

from typing import Any

from terret.policy.document import Policy
from terret.policy.snapshot import Snapshot


def weakened(old: Snapshot, new: Snapshot) -> list[str]:
    """The names of the policies with guards or a contract that are gone, or have lost a part."""
    now = {policy.name: policy for policy in new.policies}
    protective = (policy for policy in old.policies if {"guards", "contract"} & policy.tree.value.keys())
    return [policy.name for policy in protective if _shrank(policy, now.get(policy.name))]


def _shrank(old: Policy, new: Policy | None) -> bool:
    if new is None:
        return True
    if new.text == old.text:
        return False
    return old.text.startswith(new.text) or _lost_a_part(old.tree.plain(), new.tree.plain())


def _lost_a_part(old: Any, new: Any) -> bool:
    """A changed value is no loss. A changed name or list item is one, since it now stands for something else."""
    if isinstance(old, dict):
        if not isinstance(new, dict) or old.get("name") != new.get("name"):
            return True
        return any(key not in new or _lost_a_part(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return not isinstance(new, list) or not all(_is_among(item, new) for item in old)
    return False


def _is_among(item: Any, items: list[Any]) -> bool:
    return item in items or (isinstance(item, dict) and not all(_lost_a_part(item, other) for other in items))
