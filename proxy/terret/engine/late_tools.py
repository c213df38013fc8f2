"""Tools that arrive in the middle of a conversation, and leave the prompt before them as it was.

Such a tool may bring a policy or a skill into play. That then shapes the prompt only from the entry at which the tool
arrived. Whatever stands before is what the earlier tools alone called for.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.edits import Edit, Note, Retool, SystemNote
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.layers.context import LayerContext

LATE_POLICY = "late-policy"


class EarlierPrompt(Struct, frozen=True):
    """What the layers make of the conversation without its latest tools."""

    edits: Sequence[Edit]
    system: tuple[str, ...]
    """The contract's notes that the model has had, in the system prompt or later."""

    def feed(self, entry: object) -> None:
        """It is kept with the transcript, and later entries do not change it."""


def without_latest(request: Request, arrivals: Mapping[str, int]) -> tuple[Request, dict[str, int]]:
    latest = max(arrivals.values())
    earlier = (tool for name, tool in request.tools.items() if arrivals.get(name) != latest)
    tools = Toolset(earlier, partial=request.tools.partial)
    return replace(request, tools=tools), {name: at for name, at in arrivals.items() if at != latest}


def after(earlier: EarlierPrompt, edits: Sequence[Edit], context: LayerContext) -> list[Edit]:
    """The earlier edits up to the latest arrival, and these from there on."""
    request, latest = context.request, max(context.arrivals.values())
    joined = [edit for edit in earlier.edits if isinstance(edit, SystemNote) or _stands_before(edit, latest)]
    joined += (edit for edit in edits if isinstance(edit, Note) and edit.at >= latest)
    untold = [note.strip() for note in context.rules.contract.system if note not in earlier.system]
    places = (entry.at for entry in request.transcript.entries[latest:] if entry.message.role in ("user", "tool"))
    if untold and context.acts("contract") and (at := next(places, None)) is not None:
        joined.append(Note(at, "\n\n".join(untold), "contract", LATE_POLICY))
    old, new = _shown(earlier.edits, request), _shown(edits, request)
    sources = ((name, new if context.arrivals.get(name) == latest else old) for name in request.tools)
    tools = Toolset((source[name] for name, source in sources if name in source), partial=request.tools.partial)
    return joined if tools == request.tools else [*joined, Retool(tools, "contract")]


def _stands_before(edit: Edit, at: int) -> bool:
    return isinstance(edit, Note) and (edit.at < at or edit.kind == LATE_POLICY)


def _shown(edits: Sequence[Edit], request: Request) -> Toolset:
    return next((edit.tools for edit in edits if isinstance(edit, Retool)), request.tools)
