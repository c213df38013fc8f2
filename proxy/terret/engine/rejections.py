"""Replies that came under a 200, but whose calls may not go out, however sound they look."""

from msgspec import Struct

from terret.core.decisions import Decision
from terret.core.findings import Finding
from terret.core.messages import Draft, Usage
from terret.core.record import Attempt
from terret.dialects.dialect import Reply
from terret.dialects.stop_reasons import failure_message
from terret.engine.layers import Layers
from terret.layers.realization.rescue import rescue
from terret.layers.realization.server_errors import Overflow

OVERFLOW = "context-overflow"

RAISE_CONTEXT = (
    "Raise the server's context length: OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp, "
    "Context Length in LM Studio."
)


class Rejection(Struct, frozen=True):
    """The error that stands for such a reply."""

    kind: str
    status: int
    code: str
    message: str
    overflow: Overflow | None = None


def marked_failed(reply: Reply) -> Rejection | None:
    failure = next((draft.failure for draft in reply.drafts if draft.failure), "")
    return Rejection("provider-failure", 502, "provider_failure", failure_message(failure)) if failure else None


def from_cut_prompt(reply: Reply) -> Rejection:
    """Its words and its code are those by which clients know that they must compact the history."""
    message = (
        f"The prompt is too long and exceeds the context window: the model server read only {reply.usage.prompt} "
        f"tokens of it, so the model's call was withheld. Shorten the conversation. {RAISE_CONTEXT}"
    )
    return Rejection("cut-prompt", 400, "context_length_exceeded", message, Overflow(reply.usage.prompt))


def may_hold_call(reply: Reply, layers: Layers) -> bool:
    """In any form, whole or not."""

    def holds(draft: Draft) -> bool:
        rescued = rescue(draft, layers.context)
        return bool(layers.as_read(draft).calls or draft.irregular or rescued.draft.calls or rescued.findings)

    return layers.shielded("realization", True, lambda: any(map(holds, reply.drafts)))


def rejected_attempt(reply: Reply, kind: str, *, asked_again: bool) -> Attempt:
    """For the record and the bill. No controller had a choice in it."""
    draft = reply.drafts[0] if reply.drafts and kind != OVERFLOW else Draft(foreign=True)  # not an empty reply
    decision = Decision("retry", ("retry",)) if asked_again else Decision("call", ())
    usage = Usage(cost=0.0) if kind == OVERFLOW and not reply.usage.known else reply.usage  # a refusal is not billed
    return Attempt(draft, draft, (), (Finding("realization", kind, "retry", ""),), decision, usage)
