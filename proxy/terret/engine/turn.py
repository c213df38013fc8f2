"""One turn: prepare, ask, realize, decide, release, record.

The driver calls `begin`, and does what each `Ask` says. It reports a whole answer with `answered`, a stream with
`opened` (feeding the gate that it gets) and `closed`, and no answer with `failed`. A `Send` ends the turn.
"""

from dataclasses import dataclass, replace

from terret.control.decide import decide
from terret.control.situation import Situation
from terret.core.edits import Branch
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.core.record import Attempt, Ending, TurnRecord
from terret.dialects.dialect import Reply
from terret.dialects.reading import Reading
from terret.engine.branch import branch
from terret.engine.commands import Ask, Conditions, Send
from terret.engine.gate import Clearance, Gate, clear_nothing
from terret.engine.layers import Layers
from terret.engine.release import Look, Release, release
from terret.layers.realization.complaints import complaint_in
from terret.layers.realization.scanner import Scanner

_CUT_OFF = "The model's tool call was cut off before its end, so it was withheld. Raise the limit on output tokens."
_BROKEN = "The model server's stream ended before the reply did."
_UNREADABLE = "The model server's reply is not JSON, so the deny guards cannot judge it."


@dataclass(frozen=True, slots=True)
class _Answer:
    reply: Reply
    looks: tuple[Look, ...]
    """One for each choice."""
    verbatim: Send
    """The answer as it came, or what is left of it to send."""
    error: JsonObject | None
    """The server's complaint, if that is what it was."""


class Turn:
    def __init__(self, reading: Reading, conditions: Conditions) -> None:
        self._dialect, self._document, self.request = reading.dialect, reading.document, reading.request
        self._conditions = conditions
        self.layers = Layers(reading.request, conditions)
        self._acts = conditions.mode == "on"
        scene = self.layers.scene
        structured = self.layers.acts("realization") and self.request.output is not None
        interleaved = scene.emulating and self.request.choices > 1
        self._whole = self._acts and (scene.live.hold_prose or structured or interleaved)
        self._extra_calls = scene.live.extra_calls if self.request.choices == 1 else 0
        self._upstream = conditions.expert if self._acts else ""
        self._branches: list[Branch] = []
        self._answers: list[_Answer] = []
        self._attempts: list[Attempt] = []
        self._front: Gate | None = None
        """The stream that the client reads."""
        self._gate: Gate | None = None
        """The stream that the model is writing."""
        self._release = Release("cancelled")
        self._status = 499
        self.released_reply: Reply | None = None
        """The attempt whose calls went out."""

    def begin(self) -> Ask:
        self.layers.prepare()
        return self._ask()

    def answered(self, status: int, body: bytes) -> Ask | Send:
        verbatim = Send(body, status, verbatim=True)
        parsed = loads_object(body.decode(errors="replace"), exact=True)
        if status == 200 and parsed is not None and not parsed.get("error"):
            return self._drafted(self._dialect.read_reply(parsed), verbatim)
        if parsed is not None and (complaint := self._complaint(parsed)) is not None:
            return self._drafted(self._complained(self._dialect.blank_reply(self.request), complaint), verbatim, parsed)
        if status == 200 and parsed is None and self.layers.denies:
            return self.failed(502, "unreadable_reply", _UNREADABLE)
        return self._gave_nothing(verbatim)

    def opened(self) -> Gate:
        """The model server has answered 200 with a stream, so the client's stream may open too."""
        first = not self._answers
        watches = self.layers.acts("realization") and self.request.choices == 1
        clear = self._clearance() if first else None
        stream = self._dialect.stream(self._document)
        self._gate = Gate(stream, clear, shut=not first, shuts=self._acts or self.layers.denies, watches=watches)
        if first:
            self._front = self._gate
        elif self._front is None and self.request.stream:
            self._front = self._blank_gate()
        return self._gate

    @property
    def has_draft(self) -> bool:
        return bool(self._answers)

    @property
    def streaming(self) -> bool:
        return self._front is not None

    def heartbeat(self) -> bytes:
        return self._front.stream.heartbeat(list(self._front.held)) if self._front else b""

    def closed(self) -> Ask | Send:
        """The stream has ended, cleanly or not, or the gate has had enough of it."""
        gate = self._gate
        assert gate
        gate.close()
        if gate.error:
            error = loads_object(gate.error.text) or {}
            verbatim = Send(gate.error.raw, streamed=True)  # what is held may be half a call, and is dropped
            if (complaint := self._complaint(error)) is None:
                return self._gave_nothing(verbatim)
            return self._drafted(self._complained(gate.stream.body(), complaint), verbatim, error)
        if not (gate.stream.finished or gate.aborted):
            return self.failed(502, "broken_stream", _BROKEN)
        reply = self._dialect.read_reply(gate.stream.body())
        drafts = (
            replace(draft, irregular=gate.stream.irregular, finish="length" if gate.aborted else draft.finish)
            for draft in reply.drafts
        )
        return self._drafted(replace(reply, drafts=tuple(drafts)), Send(gate.flush(), streamed=True))

    def failed(self, status: int, code: str, message: str) -> Ask | Send:
        return self._gave_nothing(self._error(status, self._dialect.error_body(status, code, message)))

    def record(self, seconds: float = 0.0, own_seconds: float = 0.0, extra_seconds: float = 0.0) -> TurnRecord:
        conditions, layers = self._conditions, self.layers
        return TurnRecord(
            episode=conditions.episode,
            time=conditions.now,
            dialect=self._dialect.name,
            model=self.request.model,
            mode=conditions.mode,
            snapshot=conditions.pinned.digest,
            policies=layers.scene.live.names,
            document=self._document,
            entries=self.request.transcript.entries[:],
            edits=tuple(layers.proposed),
            attempts=tuple(self._attempts),
            released=self._release.draft,
            ending=self._release.ending,
            status=self._status,
            shadowed=tuple(layer for layer, mode in layers.modes.items() if mode == "shadow"),
            faults=tuple(layer for layer, _ in layers.faults),
            seconds=seconds,
            own_seconds=own_seconds,
            extra_seconds=extra_seconds,
        )

    def _ask(self) -> Ask:
        return Ask(self._dialect.write_request(self._document, self.layers.edits(self._branches)), self._upstream)

    def _drafted(self, reply: Reply, verbatim: Send, error: JsonObject | None = None) -> Ask | Send:
        if not reply.drafts:
            return self._gave_nothing(verbatim, "untouched")
        looks = tuple(Look(draft, self.layers.examine(draft)) for draft in reply.drafts)
        self._answers.append(_Answer(reply, looks, verbatim, error))
        realized, conditions, scene = looks[0].realized, self._conditions, self.layers.scene
        situation = Situation(
            request=self.request,
            draft=realized.draft if self.layers.acts("realization") or not self._acts else looks[0].written,
            findings=tuple(looks[0].standing()) if self._acts else realized.findings,
            earlier=tuple(self._attempts),
            extra_calls=self._extra_calls if len(looks) == 1 else 0,
            signs=self.layers.signs(),
            segment_kind=conditions.episode.segment_kind,
            holds_prose=scene.live.hold_prose,
        )
        explore = conditions.explore if self._acts else 0.0
        decision = decide(
            situation, conditions.controller, explore=explore, draw=conditions.draw(), advisor=conditions.advisor
        )
        self._attempts.append(
            Attempt(
                looks[0].written,
                realized.draft,
                realized.repairs,
                realized.findings,
                decision,
                reply.usage,
                self._upstream,
            )
        )
        if decision.action == "call" or not self._acts:
            return self._released()
        self._branches.append(branch(decision.action, situation.draft, situation.standing(), reply.body, scene))
        return self._ask()

    def _gave_nothing(self, send: Send, ending: Ending = "error") -> Ask | Send:
        """An ask brought no draft. If it was one of Terret's own, the agent gets what the model said before."""
        if self._upstream and (self._answers or self._front is None):
            self._upstream = ""
            return self._ask()
        if self._answers:
            return self._released()
        return self._end(Release(ending), send)

    def _released(self) -> Send:
        first, last = self._answers[0], self._answers[-1]
        if any(finding.kind == "empty" for finding in last.looks[0].standing()):
            last = first
        pairs = zip(first.looks, last.looks, strict=False)
        releases = [release(opening, closing, self.layers, whole=self._whole) for opening, closing in pairs]
        if late := releases[0].denials:
            self._attempts[-1] = replace(self._attempts[-1], findings=self._attempts[-1].findings + late)
        if refused := next((each for each in releases if each.draft is None), None):
            return self._end(refused, self._refusal(last))
        self.released_reply = last.reply
        drafts = [each.draft for each in releases if each.draft]
        front = self._front or (self._blank_gate() if first.error and self.request.stream else None)
        same = len(self._answers) == 1 and all(new is old for new, old in zip(drafts, first.reply.drafts, strict=True))
        irregular = (self.layers.denies or self.layers.acts("realization")) and any(each.irregular for each in drafts)
        if same and not irregular and not (front and front.aborted) and first.verbatim.streamed == bool(front):
            return self._end(releases[0], first.verbatim)
        completion = sum(answer.reply.usage.completion for answer in self._answers)
        body = self._dialect.compose(self._document, first.reply, last.reply, drafts, completion)
        send = Send(front.stream.resume(list(front.held), body), streamed=True) if front else Send(dumps(body))
        return self._end(releases[0], send)

    def _refusal(self, last: _Answer) -> Send:
        if last.error is None:
            return replace(self._error(422, self._dialect.error_body(422, "tool_call_cut_off", _CUT_OFF)), final=True)
        if self._front is None or (last is self._answers[0] and last.verbatim.streamed):
            return last.verbatim
        return self._error(last.verbatim.status, last.error)

    def _error(self, status: int, body: JsonObject) -> Send:
        if self._front is None:
            return Send(dumps(body), status)
        return Send(self._front.stream.fail(list(self._front.held), body), status, streamed=True)

    def _end(self, released: Release, send: Send) -> Send:
        self._release, self._status = released, send.status
        return send

    def _complaint(self, error: JsonObject) -> str | None:
        return None if self.layers.modes["realization"] == "off" else complaint_in(error)

    def _complained(self, body: JsonObject, complaint: str) -> Reply:
        reply = self._dialect.read_reply(body)
        return replace(reply, drafts=tuple(replace(draft, complaint=complaint) for draft in reply.drafts[:1]))

    def _clearance(self) -> Clearance | None:
        if self._whole:
            return clear_nothing
        rescues = self.layers.acts("realization") and self.request.choices == 1
        return Scanner(self.layers.scene).feed if rescues else None

    def _blank_gate(self) -> Gate:
        return Gate(self._dialect.stream(self._document), None, shut=True, shuts=True, watches=False)
