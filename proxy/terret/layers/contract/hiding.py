"""Calls of hidden tools. Where the request lists all of its tools, realization already objects to any other name."""

from terret.core.findings import Finding
from terret.core.messages import Draft
from terret.layers.scene import Scene


def contract_findings(draft: Draft, scene: Scene) -> list[Finding]:
    if scene.tools and not scene.tools.partial:
        return []
    return [
        Finding("contract", "hidden-tool", "retry", scene.rules.wording.say("contract.hidden", tool=call.name), at)
        for at, call in enumerate(draft.calls)
        if call.name not in scene.tools and any(hidden.matches(call.name) for hidden in scene.rules.contract.hide)
    ]
