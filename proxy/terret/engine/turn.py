"""One turn: prepare, ask, realize, decide, release, record.

The driver calls `begin`, and does what each `Ask` says. It reports a whole answer with `answered`; a stream with
`opened`, the gate that this gives, and `closed`; and no answer with `failed`. A `Send` ends the turn.
"""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from terret.control.decide import decide
from terret.control.situation import Situation
from terret.core.decisions import Decision
from terret.core.edits import Branch
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.core.messages import Draft
from terret.core.record import Attempt, Ending, TurnRecord
from terret.dialects.dialect import Reply
from terret.dialects.parsing import ParsedRequest
from terret.engine.branch import branch
from terret.engine.client_response import Answer, ClientResponse
from terret.engine.commands import Ask, Send, TurnConfig
from terret.engine.context_window import ContextWindow
from terret.engine.decoding import DecodingPlan
from terret.engine.delivery import Delivery
from terret.engine.gate import Gate
from terret.engine.layers import Layers
from terret.engine.reconcile import Outcome
from terret.engine.rejections import OVERFLOW, from_cut_prompt, marked_failed, may_hold_call, rejected_attempt
from terret.engine.release import CheckedDraft, Release, settled_on
from terret.layers.realization.complaints import Overflow
from terret.layers.realization.overrun import Overrun
from terret.layers.realization.silence import SILENT, does_again

_BROKEN = "The model server's stream ended before the reply did."
_SWALLOWED = "The model server's stream ended as Ollama's does after an error parsing tool call."
_UNREADABLE = "The model server's reply is not JSON, so the deny guards cannot judge it."


class Turn:
    def __init__(self, reading: ParsedRequest, conditions: TurnConfig) -> None:
        self.request, self.layers, self.front = (
            reading.request,
            Layers(reading.request, conditions),
            ClientResponse(reading),
        )
        self._dialect, self._document, self._conditions = reading.dialect, reading.document, conditions
        self._acts = conditions.mode == "on"
        self._upstream = conditions.expert if self._acts else ""
        self._decoding = DecodingPlan(self.layers, self._dialect)
        self.window = ContextWindow(reading.document, self.layers, conditions)
        self._rejected: list[Attempt] = []
        """The first attempt, if it is not one to judge: its prompt did not fit, or the server marked it as failed."""
        self._branches: list[Branch] = []
        self._answers: list[Answer] = []
        self._attempts: list[Attempt] = []
        self._gate: Gate | None = None
        self._release, self._status = Release("cancelled"), 499

    @property
    def has_draft(self) -> bool:
        return bool(self._answers)

    def begin(self) -> Ask:
        self.layers.prepare()
        self.window.apply()
        return Ask(self._body() or self._document.body, self._upstream)

    def answered(self, status: int, body: bytes) -> Ask | Send:
        verbatim = Send(body, status, verbatim=True)
        # Clients read past a byte that is not UTF-8, so the guards must too.
        parsed = loads_object(body.decode(errors="replace"), exact=True)
        if 200 <= status < 300 and parsed is not None:
            if (prose := self._decoding.unwrapped(parsed)) is not parsed:
                verbatim = replace(verbatim, body=dumps(prose))
            reply = self._dialect.read_reply(prose)
            # A client may run the calls of a reply that also reports an error.
            if not parsed.get("error") or any(draft.calls for draft in reply.drafts):
                return self._replied(reply, verbatim)
        if parsed is not None and (overflow := self.window.overflow_in(parsed)):
            unbegun = self._dialect.read_reply(self._dialect.blank_reply(self.request))
            ask = self._shortened(overflow, unbegun, OVERFLOW, verbatim, parsed)
            return ask or self._brought_nothing(lambda: verbatim)
        if parsed is not None and self._decoding.refused(status, parsed) and (plain := self._body()):
            return Ask(plain, self._upstream)
        if parsed is not None and (complaint := self.layers.complaint_in(parsed)) is not None:
            blank = self._dialect.blank_reply(self.request)
            return self._drafted(self._complained(blank, complaint), verbatim, parsed)
        if 200 <= status < 300 and parsed is None and self.layers.denies:
            return self.failed(502, "unreadable_reply", _UNREADABLE)
        return self._brought_nothing(lambda: verbatim)

    def opened(self) -> Gate:
        """The model server has answered 200 with a stream, so the client's stream may open too."""
        layers, stream = self.layers, self._dialect.stream(self._document)
        if self._answers:
            self._gate = Gate(stream, None, shut=True, shuts=True, watches=layers.wanted_repetition)
            self.front.open_blank()
        else:
            shuts = self._acts or layers.denies
            self._gate = Gate(stream, layers.clearance(), shut=False, shuts=shuts, watches=layers.wanted_repetition)
            self.front.gate = self._gate
        if layers.acts("realization") and self.request.choices == 1:
            seen = Overrun(layers.context).seen_in
            self._gate.overran = lambda *text: layers.shielded("realization", False, partial(seen, *text))
        self._decoding.unwrap_in(self._gate)
        return self._gate

    def heartbeat(self) -> bytes:
        return self.front.heartbeat(abandoned=bool(self._branches or self._rejected))

    def closed(self) -> Ask | Send:
        """The stream has ended, cleanly or not, or the gate has had enough of it."""
        gate = self._gate
        assert gate
        gate.close()
        if gate.error:
            error = loads_object(gate.error.text) or {}
            overflow = self.window.overflow_in(error)
            # vLLM opens the stream before it compiles the grammar.
            if not overflow and gate.admitted == 1 and self._decoding.refused(400, error) and (plain := self._body()):
                return Ask(plain, self._upstream)
            bare = gate.error.bare if self._acts or self.layers.denies else b""
            verbatim = Send(bare or gate.error.raw, streamed=True)  # what is held may be half a call, and is dropped
            begun = self._dialect.read_reply(gate.stream.body())
            if overflow and (ask := self._shortened(overflow, begun, OVERFLOW, verbatim, error)):
                return ask
            if (complaint := self.layers.complaint_in(error)) is None:
                return self._brought_nothing(lambda: verbatim)
            return self._drafted(self._complained(gate.stream.body(), complaint), verbatim, error)
        if not (gate.stream.finished or gate.aborted):
            if gate.stream.swallowed_error and self.layers.acts("realization") and self.request.tools:
                error = self._dialect.error_body(502, "broken_stream", _SWALLOWED)
                return self._drafted(self._complained(gate.stream.body(), ""), Send(dumps(error), 502), error)
            return self.failed(502, "broken_stream", _BROKEN)
        reply = self._dialect.read_reply(gate.stream.body())
        drafts = (
            replace(draft, irregular=gate.stream.irregular, finish="length" if gate.aborted else draft.finish)
            for draft in reply.drafts
        )
        whole = tuple(self._decoding.completed(draft, choice) for choice, draft in enumerate(drafts))
        return self._replied(replace(reply, drafts=whole), Send(gate.flush(), streamed=True))

    def failed(self, status: int, code: str, message: str) -> Ask | Send:
        return self._brought_nothing(partial(self.front.error, status, code, message))

    def record(self, seconds: float = 0.0, own_seconds: float = 0.0, extra_seconds: float = 0.0) -> TurnRecord:
        conditions, layers = self._conditions, self.layers
        return TurnRecord(
            episode=conditions.episode,
            time=conditions.now,
            dialect=self._dialect.name,
            model=self.request.model,
            mode=conditions.mode,
            snapshot=conditions.pinned.digest,
            policies=layers.context.live.names,
            document=self._document,
            entries=self.request.transcript.entries[:],
            edits=(*layers.proposed, *self._branches),
            attempts=(*self._rejected, *self._attempts),
            released=self._release.draft,
            ending=self._release.ending,
            status=self._status,
            shadowed=tuple(layer for layer, mode in layers.modes.items() if mode == "shadow"),
            faults=tuple(layer for layer, _ in layers.faults),
            seconds=seconds,
            own_seconds=own_seconds,
            extra_seconds=extra_seconds,
        )

    def outcome(self) -> Outcome:
        """What each side has of the turn, which matters where the model server keeps the history."""
        answers, wording = self._answers, self.layers.context.live.wording
        if not answers:
            return Outcome(self._release, None, None, None, wording)
        given = (self.front.written or answers[0].reply.body) if self._release.draft else None
        settled, latest = self._settled(), next((each.reply for each in reversed(answers) if not each.error), None)
        return Outcome(self._release, given, None if settled.error else settled.reply, latest, wording)

    def _body(self) -> bytes | None:
        edits = [*self.layers.edits(self._branches), *self._decoding.edits(expert=bool(self._upstream))]
        return self.layers.shielded("dialect", None, lambda: self._dialect.write_request(self._document, edits))

    def _replied(self, reply: Reply, verbatim: Send) -> Ask | Send:
        """A reply is judged only if the server did not mark it as failed, and made its calls from the whole prompt."""
        if len(reply.drafts) > self.request.choices == 1 and self.layers.acts("realization"):
            reply = self._dialect.joined(reply)
        rejection = marked_failed(reply)
        if self.window.was_cut(reply.usage) and may_hold_call(reply, self.layers):
            rejection = from_cut_prompt(reply)
        if rejection is None or not self._acts:
            return self._drafted(reply, verbatim)
        error = self._dialect.error_body(rejection.status, rejection.code, rejection.message)
        refusal = Send(dumps(error), rejection.status)
        if self.layers.complaint_in(error) is not None:
            return self._drafted(self._complained(reply.body, ""), refusal, error)
        if rejection.overflow and (ask := self._shortened(rejection.overflow, reply, rejection.kind, refusal, error)):
            return ask
        if not (self._answers or self._upstream):
            self._rejected.append(rejected_attempt(reply, rejection.kind, asked_again=False))
        if may_hold_call(reply, self.layers):
            return self.failed(rejection.status, rejection.code, rejection.message)
        return self._brought_nothing(lambda: verbatim)

    def _shortened(self, overflow: Overflow, begun: Reply, kind: str, verbatim: Send, error: JsonObject) -> Ask | None:
        """The first ask again, with shorter results. A later ask cannot be mended so: the model has seen them."""
        if self._answers or self._rejected or self._upstream or not self.window.make_room(overflow):
            return None
        self._rejected.append(rejected_attempt(begun, kind, asked_again=True))
        if self.front.gate:  # the client has the start of this reply, which the next attempt must continue
            draft = Draft(begun.drafts[0].text if begun.drafts else "", finish="other", complaint="")
            look = CheckedDraft(draft, self.layers.examine(draft, ()))
            self._answers.append(Answer(replace(begun, drafts=(draft,)), (look,), verbatim, error))
        return Ask(self._body() or self._document.body)

    def _drafted(self, reply: Reply, verbatim: Send, error: JsonObject | None = None) -> Ask | Send:
        if not reply.drafts:
            return self._brought_nothing(lambda: verbatim, "untouched")
        looks = tuple(CheckedDraft(draft, self.layers.examine(draft, self._attempts)) for draft in reply.drafts)
        self._answers.append(Answer(reply, looks, verbatim, error))
        situation = self._situation(looks)
        decision = self.layers.shielded("control", Decision("call", ()), partial(self._decide, situation))
        written, realized = looks[0].written, looks[0].realized
        attempt = Attempt(written, realized.draft, realized.repairs, realized.findings, decision, reply.usage)
        self._attempts.append(replace(attempt, upstream=self._upstream, constraint=self._decoding.constraint))
        if decision.action == "call" or not self._acts:
            return self._released()
        findings = situation.standing()
        told = branch(decision.action, situation.draft, findings, reply.body, self.layers.context)
        self._branches.append(self._decoding.after(findings, told))
        return Ask(body, self._upstream) if (body := self._body()) else self._released()

    def _situation(self, looks: tuple[CheckedDraft, ...]) -> Situation:
        """In shadow, the one that there would have been."""
        look, rules = looks[0], self.layers.context.live
        return Situation(
            request=self.request,
            draft=look.realized.draft if self.layers.acts("realization") or not self._acts else look.written,
            findings=tuple(look.standing()) if self._acts else look.realized.findings,
            earlier=tuple(self._attempts),
            extra_calls=rules.extra_calls - len(self._rejected) if len(looks) == 1 and not self.request.prewarms else 0,
            signs=self.layers.signs(),
            segment_kind=self._conditions.episode.segment_kind,
            holds_prose=rules.hold_prose,
        )

    def _decide(self, situation: Situation) -> Decision:
        given = self._conditions
        explore = given.explore if self._acts else 0.0
        return decide(situation, given.controller, explore=explore, draw=given.draw(), advisor=given.advisor)

    def _brought_nothing(self, send: Callable[[], Send], ending: Ending = "error") -> Ask | Send:
        """An ask gave no draft. If it was one of Terret's own, the agent gets what the model said before."""
        if self._upstream and not self._answers and self.front.gate is None:
            self._upstream = ""
            return Ask(self._body() or self._document.body)
        return self._released() if self._answers else self._end(Release(ending), send())

    def _settled(self) -> Answer:
        looks = [answer.looks[0] for answer in self._answers]
        # The model meant its silence, and Terret's asking has only made it do the last thing twice.
        if looks[0].has(SILENT) and does_again(looks[-1].realized.draft, self.request.transcript):
            return self._answers[0]
        return self._answers[settled_on(looks)]

    def _released(self) -> Send:
        delivery = Delivery(self._answers, self._settled(), self.front, self.layers)
        if late := delivery.releases[0].denials:
            self._attempts[-1] = replace(self._attempts[-1], findings=self._attempts[-1].findings + late)
        return self._end(*delivery.send())

    def _end(self, released: Release, send: Send) -> Send:
        self._release, self._status = released, send.status
        return send

    def _complained(self, body: JsonObject, complaint: str) -> Reply:
        reply = self._dialect.read_reply(body)
        return replace(reply, drafts=tuple(replace(draft, complaint=complaint) for draft in reply.drafts[:1]))
