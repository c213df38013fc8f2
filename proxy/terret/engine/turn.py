"""One turn, as a state machine that does no I/O.

    begin ─► ask ─► read the reply ─► check ─► decide ─► release
              ▲           │             ⇅         │
              │           │          consult      │
              ├───────────┘ an error that Terret can answer
              └───────────────────────────────────┘ RETRY, CHECK, ESCALATE

The driver calls `begin`, and obeys each command until it gets a `Send`. It reports what an `Ask` brought with
`answered` (a whole reply), `failed` (nothing), or `opened`, the gate that this gives, and `closed` (a stream).
It reports the answer to a `Consult` with `consulted`. A request that repeats one whose reply waits for a person begins
with `resume`. Offline commands, which have a draft already, call `judge`.
"""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from terret.control.controllers import RULES
from terret.control.decide import decide
from terret.control.masks import own_actions
from terret.control.situation import Situation
from terret.core.approvals import APPROVAL
from terret.core.consults import Consulted, Unanswered
from terret.core.decisions import Decision
from terret.core.edits import Branch, Edit
from terret.core.findings import CUT_OFF, Finding, Signs
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.core.messages import Draft, Usage
from terret.core.record import Attempt, Ending, Episode, TurnRecord
from terret.dialects.dialect import Reply
from terret.dialects.parsing import ParsedRequest
from terret.dialects.registry import DIALECTS
from terret.engine.approvals import Approvals, Refusal, with_findings
from terret.engine.branch import branch
from terret.engine.client_response import CheckedReply, ClientResponse
from terret.engine.commands import Ask, Command, Consult, Send, TurnConfig
from terret.engine.context_window import ContextWindow
from terret.engine.decoding import DecodingPlan
from terret.engine.delivery import Delivery
from terret.engine.error_message import error_message
from terret.engine.escalation import Escalation, concerns_task
from terret.engine.gate import Gate
from terret.engine.held_turn import HeldTurn
from terret.engine.layers import CheckedDraft, Layers
from terret.engine.masked_request import masked
from terret.engine.noted_history import NotedHistory
from terret.engine.rejections import OVERFLOW, from_cut_prompt, marked_failed, may_hold_call, rejected_attempt
from terret.engine.release import Release, settled_on
from terret.engine.server_history.reconcile import TurnOutcome
from terret.layers.realization.rescue import Overrun
from terret.layers.realization.runaway import wanted_length
from terret.layers.realization.server_errors import Overflow, complaint_in
from terret.layers.regulation import signs

_BROKEN = "The model server's stream ended before the reply did."
_SWALLOWED = "The model server's stream ended as Ollama's does after an error parsing tool call."
_UNANSWERED = "The model server's reply holds no answer that the deny guards can judge."
_UNREADABLE = "The model server's reply is not JSON, so the deny guards cannot judge it."


class Turn:
    def __init__(self, parsed: ParsedRequest, config: TurnConfig) -> None:
        self._given, config = parsed, config.scoped()
        parsed = masked(parsed, config)
        self.request, self._dialect, self._document = parsed.request, parsed.dialect, parsed.document
        self._config, self._acts = config, config.mode == "on"
        self.layers, self.client = Layers(parsed.request, config), ClientResponse(parsed)
        self.window = ContextWindow(parsed.document, self.layers, config)
        self.expert = Escalation(config.expert if self._acts else None)
        self._address()
        self._own_decoding = self._decoding
        """What to go back to, if the expert fails."""
        self._rejected: list[Attempt] = []
        """The first attempt, if it is not one to judge: its prompt did not fit, or the server marked it as failed."""
        self._branches: list[Branch] = []
        self._expert_branches: list[Branch] = []
        """Those of them that the expert is shown."""
        self._replies: list[CheckedReply] = []
        self._attempts: list[Attempt] = []
        self._meant: list[Attempt] = []
        """The same attempts without their rewrites, to compare a retry with."""
        self._approvals, self._resumed = Approvals(self.layers), False
        self._gate: Gate | None = None
        self._waiting: Callable[[], Command] | None = None
        """The step that stopped for a consult."""
        self._release, self._status, self._error = Release("cancelled"), 499, ""

    # What the driver calls.

    @property
    def has_draft(self) -> bool:
        return bool(self._replies)

    @property
    def episode(self) -> Episode:
        return self._config.episode

    @property
    def draft(self) -> Draft:
        """The one that the turn has settled on so far."""
        return self._settled().checked[0].applied

    def begin(self) -> Ask:
        self._prepare()
        return self._first_ask()

    def resume(self, held: HeldTurn) -> Command:
        """Go on from a reply that an earlier request left waiting. That request's record has the cost of it."""
        self._prepare()
        self._replies, self._branches, self._resumed = held.replies(self._dialect), list(held.branches), True
        self.layers.context.consults.answers |= {each.question: replace(each, usage=None) for each in held.answers}
        self.client.open_blank()
        return self._resumable(self._rejudge)

    def abandon(self, status: int, code: str, message: str) -> Send:
        """End with an error, whatever drafts there are."""
        return self._end(Release("error"), self.client.error(status, code, message))

    def answered(self, status: int, body: bytes) -> Command:
        verbatim, succeeded = Send(body, status, verbatim=True), 200 <= status < 300
        # Clients read past a byte that is not UTF-8, so the guards must too.
        parsed = loads_object(body.decode(errors="replace"), exact=True)
        if parsed is None:
            if succeeded and self.layers.denies:
                return self.failed(502, "unreadable_reply", _UNREADABLE)
            return self._no_draft(lambda: verbatim)
        if succeeded:
            if (prose := self._decoding.unwrapped(parsed)) is not parsed:
                verbatim = replace(verbatim, body=dumps(prose))
            reply = self._dialect.read_reply(prose)
            if self.layers.denies_text and (parsed.get("error") or not reply.drafts):
                verbatim = Send(dumps(self._error_alone(parsed)), 502)
            # A client may run the calls of a reply that also reports an error.
            if not parsed.get("error") or any(draft.calls for draft in reply.drafts):
                return self._on_reply(reply, verbatim)
        return self._on_error(parsed, status, self._dialect.blank_reply(self.request), verbatim)

    def opened(self) -> Gate:
        """The model server has answered 200 with a stream, so the client's stream may open too."""
        layers, stream = self.layers, self._dialect.stream(self._document)
        watched = layers.acts("realization") and self.request.choices == 1
        wanted = partial(wanted_length, layers.context) if watched else None
        if self._replies:
            gate = Gate(stream, None, shut=True, shuts=True, watches=wanted)
            self.client.open_blank()
        else:
            shuts = self._acts or layers.denies
            gate = Gate(stream, layers.clearance(), shut=layers.denies_text, shuts=shuts, watches=wanted)
            self.client.gate = gate
        if watched and not layers.context.syntax:  # a text action may hold markup that only looks like a call
            seen_in = Overrun(layers.context).seen_in
            gate.overran = lambda text, length: layers.shielded("realization", False, seen_in, text, length)
        self._decoding.unwrap_in(gate)
        self._gate = gate
        return gate

    def heartbeat(self) -> bytes:
        return self.client.heartbeat()

    def closed(self) -> Command:
        """The stream has ended, cleanly or not, or the gate has had enough of it."""
        gate = self._gate
        assert gate
        gate.close()
        if gate.error:
            bare = gate.error.bare if self._acts or self.layers.denies else b""
            if self.layers.denies_text:
                bare = gate.stream.fail(list(gate.held), self._error_alone(loads_object(gate.error.text) or {}))
            verbatim = Send(bare or gate.error.raw, streamed=True)  # what is held may be half a call, and is dropped
            # vLLM opens the stream before it compiles the grammar, so an error that comes first refuses the request.
            status = 400 if gate.admitted == 1 else 200
            return self._on_error(loads_object(gate.error.text) or {}, status, gate.stream.body(), verbatim)
        if not (gate.stream.finished or gate.aborted):
            if gate.stream.swallowed_error and self.layers.acts("realization") and self.request.tools:
                error = self._dialect.error_body(502, "broken_stream", _SWALLOWED)
                return self._on_complaint("", gate.stream.body(), Send(dumps(error), 502), error)
            return self.failed(502, "broken_stream", _BROKEN)
        reply = self._dialect.read_reply(gate.stream.body())
        irregular = gate.stream.irregular
        if self.layers.denies_text and gate.prose != "".join(draft.text for draft in reply.drafts):
            irregular += ("events-disagree",)
        drafts = (
            replace(draft, irregular=irregular, finish="length" if gate.aborted else draft.finish)
            for draft in reply.drafts
        )
        whole = tuple(self._decoding.completed(draft, choice) for choice, draft in enumerate(drafts))
        return self._on_reply(replace(reply, drafts=whole), Send(gate.flush(), streamed=True))

    def failed(self, status: int, code: str, message: str) -> Command:
        return self._no_draft(partial(self.client.error, status, code, message))

    def consulted(self, answer: Consulted) -> Command:
        assert self._waiting
        self.layers.context.consults.answers[answer.question] = answer
        return self._resumable(self._waiting)

    def judge(self, draft: Draft) -> TurnRecord:
        """What the layers and the controller make of a first draft. Nothing is asked, and nothing is released.

        With no recorded `answers` in the config, this raises `Unanswered` at the first question.
        """
        self._prepare()
        self._decide((self.layers.check(draft),), Usage())
        return self.record()

    def record(self, seconds: float = 0.0, own_seconds: float = 0.0, extra_seconds: float = 0.0) -> TurnRecord:
        config, layers = self._config, self.layers
        return TurnRecord(
            episode=config.episode,
            time=config.now,
            dialect=self._dialect.name,
            model=self.request.model,
            mode=config.mode,
            snapshot=config.pinned.digest,
            revision=config.live.revision,
            policies=layers.context.live.names,
            document=self._given.document,
            entries=self._given.request.transcript.entries[:],
            edits=(*layers.proposed, *self._branches),
            attempts=(*self._rejected, *self._attempts),
            released=self._release.draft,
            ending=self._release.ending,
            status=self._status,
            error=self._error,
            shadowed=tuple(layer for layer, mode in layers.modes.items() if mode == "shadow"),
            faults=tuple(layer for layer, _ in layers.faults),
            seconds=seconds,
            own_seconds=own_seconds,
            extra_seconds=extra_seconds,
            resumed=self._resumed,
            answers=tuple(layers.context.consults.answers.values()),
        )

    def outcome(self) -> TurnOutcome:
        """What each side has of the turn, which matters where the model server keeps the history."""
        replies, wording = self._replies, self.layers.context.live.wording
        if not replies:
            return TurnOutcome(self._release, None, None, None, wording)
        given = (self.client.written or replies[0].reply.body) if self._release.draft else None
        settled, latest = self._settled(), next((each.reply for each in reversed(replies) if not each.error), None)
        return TurnOutcome(self._release, given, None if settled.error else settled.reply, latest, wording)

    # Asking.

    def _prepare(self) -> None:
        self.layers.prepare()
        self.window.apply()

    def _address(self) -> None:
        """Write later asks for the model whose turn it now is."""
        self.layers.write_for(self.expert.model)
        self._decoding = DecodingPlan(self.layers, self._dialect)

    def _ask(self) -> Ask | None:
        """None if the dialect cannot write the request."""
        branches = self._expert_branches if self.expert.model else self._branches
        edits = [*self.layers.edits(branches), *self._decoding.edits()]
        body = self.layers.shielded("dialect", None, self._write_request, edits)
        return Ask(body, self.expert.model) if body else None

    def _ask_again(self, situation: Situation, decision: Decision) -> Ask | None:
        last, findings, action = self._replies[-1], situation.standing(), decision.action
        shown = bool(self.expert.model) or concerns_task(findings)
        if action == "escalate":
            looks = tuple(each for each in own_actions(situation) if each != "call")
            action, shown = RULES.choose(decision.features, looks), shown or situation.expert == "due"
            self._own_decoding = self._decoding
            self.expert.begin()
            self._address()
            if not shown:  # the expert answers the request itself
                self._branches.append(Branch(last.checked[0].meant, (), last.reply.body))
                return self._ask()
        told = branch(action, last.checked[0].meant, findings, last.reply.body, self.layers.context)
        self._branches.append(self._decoding.after(findings, told))
        if shown:
            self._expert_branches.append(self._branches[-1] if self.expert.model else told)
        return self._ask()

    def _without_expert(self) -> Command:
        """The expert gave no draft, so the turn goes on from where it was, as if there had been none."""
        self.expert.give_up()
        self._address()
        if not self._replies:
            return self._first_ask()
        self._decoding = self._own_decoding
        del self._branches[-1]
        return self._decide_again()

    def _write_request(self, edits: list[Edit]) -> bytes:
        # Where the server keeps the history, the turn has a writer of its own, which sends only the new entries.
        if not self.layers.acts("steering") or self._dialect is not DIALECTS.get(self._dialect.name):
            return self._dialect.write_request(self._document, edits)
        noted = self.request.transcript.follow("noted-history", None, partial(NotedHistory, self._dialect))
        return noted.write_request(self._document, edits)

    def _first_ask(self) -> Ask:
        return self._ask() or Ask(self._document.body, self.expert.model)

    # Reading what came back.

    def _on_error(self, error: JsonObject, status: int, begun: JsonObject, verbatim: Send) -> Command:
        """Terret can answer three errors: a full context, a refused constraint, and a call that did not parse."""
        if overflow := self.window.overflow_in(error):
            ask = self._shortened(overflow, self._dialect.read_reply(begun), OVERFLOW, verbatim, error)
            return ask or self._no_draft(lambda: verbatim)
        if self._decoding.refused(status, error) and (ask := self._ask()):
            return ask
        if (complaint := self._complaint_in(error)) is not None:
            return self._on_complaint(complaint, begun, verbatim, error)
        return self._no_draft(lambda: verbatim)

    def _on_reply(self, reply: Reply, verbatim: Send) -> Command:
        """A reply is judged only if the server did not mark it as failed, and made its calls from the whole prompt."""
        if len(reply.drafts) > self.request.choices == 1 and self.layers.acts("realization"):
            reply = self._dialect.joined(reply)
        reply = self._decoding.in_syntax(reply)
        rejection = marked_failed(reply)
        if self.window.was_cut(reply.usage) and may_hold_call(reply, self.layers):
            rejection = from_cut_prompt(reply)
        if rejection is None or not self._acts:
            return self._resumable(partial(self._on_drafts, reply, verbatim))
        error = self._dialect.error_body(rejection.status, rejection.code, rejection.message)
        refusal = Send(dumps(error), rejection.status)
        if self._complaint_in(error) is not None:
            return self._on_complaint("", reply.body, refusal, error)
        if rejection.overflow and (ask := self._shortened(rejection.overflow, reply, rejection.kind, refusal, error)):
            return ask
        if not (self._replies or self.expert.model):
            self._rejected.append(rejected_attempt(reply, rejection.kind, asked_again=False))
        if self.layers.denies_text or may_hold_call(reply, self.layers):
            return self.failed(rejection.status, rejection.code, rejection.message)
        return self._no_draft(lambda: verbatim)

    def _error_alone(self, body: JsonObject) -> JsonObject:
        """Without the model's words beside it, which no guard has judged."""
        own = self._dialect.error_body(502, "unreadable_reply", _UNANSWERED)
        return {**own, "error": body.get("error") or own["error"]}

    def _complaint_in(self, error: JsonObject) -> str | None:
        running = self.layers.modes["realization"] != "off"
        return self.layers.shielded("realization", None, complaint_in, error) if running else None

    def _on_complaint(self, complaint: str, begun: JsonObject, verbatim: Send, error: JsonObject) -> Command:
        """The server could not parse the model's call. That counts as a faulty draft."""
        reply = self._dialect.read_reply(begun)
        reply = replace(reply, drafts=tuple(replace(draft, complaint=complaint) for draft in reply.drafts[:1]))
        return self._resumable(partial(self._on_drafts, reply, verbatim, error))

    def _shortened(self, overflow: Overflow, begun: Reply, kind: str, verbatim: Send, error: JsonObject) -> Ask | None:
        """The first ask again, with shorter results. A later ask cannot be shortened: the model has seen them."""
        if self._replies or self._rejected or self.expert.model or not self.window.make_room(overflow):
            return None
        self._rejected.append(rejected_attempt(begun, kind, asked_again=True))
        if self.client.gate:  # the client has the start of this reply, which the next attempt must continue
            draft = Draft(begun.drafts[0].text if begun.drafts else "", finish="other", complaint="")
            checked = self.layers.context.consults.without_asking(self.layers.check, draft)
            self._replies.append(CheckedReply(replace(begun, drafts=(draft,)), (checked,), verbatim, error))
        return self._first_ask()

    def _no_draft(self, send: Callable[[], Send], ending: Ending = "error") -> Command:
        """An ask gave no draft. If it was one of Terret's own, the agent gets what the model said before."""
        if self.expert.result == "awaited" and (self._replies or self.client.gate is None):
            return self._without_expert()
        if self._replies:
            return self._resumable(self._deliver)
        return self._end(Release(ending), send())

    # Judging, and ending the turn.

    def _resumable(self, step: Callable[[], Command]) -> Command:
        """Run a step that may have to consult. It must change nothing before it does, since it is then run again."""
        faults = len(self.layers.faults)
        try:
            return step()
        except Unanswered as stopped:
            del self.layers.faults[faults:]
            self._waiting = step
            return Consult(stopped.question, self._held() if stopped.question.function == APPROVAL else b"")

    def _held(self) -> bytes:
        answers = self.layers.context.consults.answers.values()
        return HeldTurn.dump(self._replies, self._branches, [a for a in answers if a.question.function != APPROVAL])

    def _rejudge(self) -> Command:
        """A guard that was loaded while the reply waited stops it too."""
        settled, checked = self._settled(), []
        for each in settled.checked:
            known = {(f.rule, f.call, f.effect) for f in each.realized.findings if not f.shadow}
            found = self.layers.denials(each.applied)
            checked.append(with_findings(each, [f for f in found if (f.rule, f.call, f.effect) not in known]))
        self._replace(settled, replace(settled, checked=tuple(checked)))
        first = checked[0]
        paid = Usage(cost=0.0)
        attempt = Attempt(first.written, first.applied, (), first.realized.findings, Decision("call", ()), paid)
        self._attempts, self._meant = [attempt], [replace(attempt, draft=first.meant)]
        return self._resumable(self._deliver)

    def _on_drafts(self, reply: Reply, verbatim: Send, error: JsonObject | None = None) -> Command:
        if not reply.drafts:
            if self.layers.denies_text and verbatim.streamed:
                return self.failed(502, "unreadable_reply", _UNANSWERED)
            return self._no_draft(lambda: verbatim, "untouched")
        checked = tuple(self.layers.check(draft, self._meant) for draft in reply.drafts)
        self._replies.append(CheckedReply(reply, checked, verbatim, error, self.expert.model))
        self.expert.on_draft()
        return self._act(reply.usage)

    def _act(self, usage: Usage) -> Command:
        situation, decision = self._decide(self._replies[-1].checked, usage)
        if decision.action != "call" and self._acts and (ask := self._ask_again(situation, decision)):
            return ask
        return self._resumable(self._deliver)

    def _decide_again(self) -> Command:
        del self._meant[-1]
        return self._act(self._attempts.pop().usage)

    def _decide(self, checked: tuple[CheckedDraft, ...], usage: Usage) -> tuple[Situation, Decision]:
        """Ask the controller, and record the attempt. In shadow mode it decides as if the layers had acted."""
        config, layers, first = self._config, self.layers, checked[0]
        rules, realized = layers.context.live, first.realized
        # A second look would have to answer paused calls, which have not been run.
        may_retry = len(checked) == 1 and not (self.request.prewarms or self.request.paused_calls)
        seen = layers.shielded("regulation", None, signs, layers.context) if config.mode != "off" else None
        situation = Situation(
            request=self.request,
            draft=first.applied if self._acts else realized.draft,
            findings=tuple(f for f in realized.findings if f.effect != "approve" and not (f.shadow and self._acts)),
            earlier=tuple(self._attempts),
            extra_calls=rules.extra_calls - len(self._rejected) if may_retry else 0,
            signs=seen or Signs(),
            segment_kind=config.episode.segment_kind,
            holds_prose=layers.holds_prose,
            history_settings=rules.history,
            by_expert=bool(self.expert.model),
        )
        situation = self.expert.offered_in(situation, rules)
        explore = config.explore if self._acts else 0.0
        choose = partial(decide, explore=explore, draw=config.draw(), advisor=config.advisor, trial=config.trial)
        decision = layers.shielded("control", Decision("call", ()), choose, situation, config.controller)
        attempt = Attempt(first.written, realized.draft, realized.repairs, realized.findings, decision, usage)
        self._attempts.append(replace(attempt, upstream=self.expert.model, constraint=self._decoding.constraint))
        self._meant.append(attempt if first.meant is first.applied else replace(attempt, draft=first.meant))
        return situation, decision

    def _settled(self) -> CheckedReply:
        if len(self._replies) == 1:
            return self._replies[0]
        # The client chose its token limit for its own model. An expert that outruns it has failed, and not the turn.
        first, *later = self._replies
        replies = [first, *(each for each in later if each.expert == first.expert or not each.checked[0].has(CUT_OFF))]
        return replies[settled_on([each.checked[0] for each in replies], self.layers.context.history)]

    def _replace(self, old: CheckedReply, new: CheckedReply) -> None:
        self._replies = [new if each is old else each for each in self._replies]

    def _deliver(self) -> Command:
        settled = self._settled()
        if settled.expert != self.expert.model:
            self.layers.write_for(settled.expert)  # a draft is read in the form that it was asked for
        delivery = Delivery(self._replies, settled, self.client, self.layers)
        if refusal := self._approvals.refusal(settled, delivery.releases):
            return self._on_refusal(settled, refusal)
        self._note(delivery.releases[0].denials)
        return self._end(*delivery.send())

    def _on_refusal(self, settled: CheckedReply, refusal: Refusal) -> Command:
        """The draft is decided on again, now that something objects to it, unless the turn has moved on from it."""
        self._replace(settled, refused := refusal.reply)
        current = refused is self._replies[-1] and self._attempts[-1].decision.action == "call"
        if refusal.final or not current or refused.expert != self.expert.model:
            self._note(refused.checked[0].realized.findings[len(settled.checked[0].realized.findings) :])
            return self._resumable(self._deliver)
        return self._decide_again()

    def _note(self, late: tuple[Finding, ...]) -> None:
        """Record what was found after the last decision."""
        if late:
            self._attempts[-1] = replace(self._attempts[-1], findings=self._attempts[-1].findings + late)

    def _end(self, released: Release, send: Send) -> Send:
        self._release, self._status = released, send.status
        if released.ending in ("error", "cut-off"):
            self._error = self.layers.shielded("dialect", "", error_message, send, self._config.headers)
        return self.client.leaving(send)
