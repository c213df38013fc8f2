"""With the history on the model server, every layer still works, and the server accepts every turn."""

import json
from dataclasses import replace

import pytest
from aiohttp import WSServerHandshakeError, web

from terret.dialects.messages import MESSAGES
from terret.dialects.responses import RESPONSES
from terret.engine.server_history.cache import ServerHistoryCache
from terret.server.access import Access
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import call, reply, tool, user
from tests.support.rig import running
from tests.support.vendors import Anthropic, OpenAI
from tests.support.vendors.agent import denying

ORDER = {"order": {"type": "integer"}}
TASK = {"messages": [user("Refund my orders.")], "tools": [tool("refund", ORDER, ["order"]), tool("look", {})]}
LIMIT = denying("refund", "has(args.order) && args.order > 50")
WAYS = ["previous_response_id", "conversation", "references", "thread"]


def refund(order, name="call_1", text=None):
    return reply(text, call("refund", {} if order is None else {"order": order}, name))


def written(order):
    return reply(f'On it.\n<tool_call>{{"name": "refund", "arguments": {{"order": {order}}}}}</tool_call>')


def refunded(order):
    return [{"name": "refund", "arguments": {"order": order}}]


class Client:
    """It sends only what is new, in one of the ways that there are."""

    def __init__(self, rig, way, stream):
        self.rig, self.way, self.stream, self.episodes = rig, way, stream, set()
        self.vendor = (Anthropic if way == "thread" else OpenAI)(thinks=True)
        rig.upstream.script(handler=self.vendor.handle)
        self.body = {key: value for key, value in self.vendor.request(TASK).items() if key not in ("store", "include")}
        self.body |= {"thread": {"thread": {"type": "create"}}, "conversation": {"conversation": "c"}}.get(way, {})

    async def turn(self, *replies, outcome="Done."):
        self.vendor.script(*replies)
        self.asked = {**self.body, "stream": self.stream}
        async with self.rig.post(self.asked, f"/v1/{self.vendor.route}") as answer:
            self.episodes.add(answer.headers["x-terret-episode"])
            raw = await answer.read()
        assert not self.vendor.refusals
        heard = self.vendor.hear(raw, self.stream)
        self.body = self._following(heard, outcome)
        return heard

    def _following(self, heard, outcome):
        body, whole = self.body, self.vendor.following(self.body, heard, outcome)
        if self.way == "thread":
            thread = {"type": "continue", "previous_message_id": heard.body["id"]}
            return {"model": "m", "max_tokens": 9, "thread": thread, "messages": whole["messages"][-1:]}
        new = whole["input"][len(body["input"]) + len(heard.parts) :]
        if self.way == "references":
            references = [{"type": "item_reference", "id": item["id"]} for item in heard.parts]
            return {**body, "input": [*body["input"], *references, *new]}
        return {**body, "input": new} | ({} if self.way == "conversation" else {self.way: heard.body["id"]})

    @property
    def told(self):
        return json.dumps(self.vendor.seen[0])

    def forget(self):
        self.rig.proxy.server_histories = ServerHistoryCache(self.rig.proxy.histories)


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture(params=["plain", "streamed"])
def client(request, rig, way):
    return Client(rig, way, request.param == "streamed")


async def test_healthy_turns_go_up_as_they_came_in_one_episode(client):
    for order in range(3):
        assert (await client.turn(refund(order, f"call_{order}"), outcome=f"Paid {order}.")).calls == refunded(order)
        assert client.vendor.seen == [client.asked]
    assert len(client.episodes) == 1


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_shares_an_account_goes_on_from_its_own_mended_turns(tmp_path, way, stream):
    access = Access({"ana": "ana-key", "bo": "bo-key"}, resources={"ana": ("c",)})
    async with running(
        tmp_path, access=access, routes=lambda url: Routes(default=replace(plain_upstream(url), key="held"))
    ) as rig:
        rig.http.headers["x-api-key"] = "ana-key"
        client = Client(rig, way, stream)
        assert (await client.turn(refund(None), refund(1, "call_2"))).calls == refunded(1)
        assert (await client.turn(written(2))).calls == refunded(2)
        assert (await client.turn(refund("3", "call_3"))).calls == refunded(3)
        assert (await client.turn(reply("Done."))).text == "Done."


async def test_the_turn_after_a_repair_a_retry_a_rescue_or_a_denial_is_accepted(client):
    client.rig.save("policies/limit.yaml", json.dumps(LIMIT))
    for at in (0, 10):
        ids = (f"call_{at + n}" for n in range(10))
        retried = await client.turn(refund(None, next(ids), "Wait."), refund(at, next(ids)), outcome="Paid first.")
        assert (retried.text, retried.calls) == ("Wait.", refunded(at))
        assert (await client.turn(written(at + 1), outcome="Paid second.")).calls == refunded(at + 1)
        assert "Paid first." in client.told
        assert (await client.turn(refund(str(at + 2), next(ids)))).calls == refunded(at + 2)
        assert "Paid second." in client.told
        denied = await client.turn(*(refund(99, next(ids)) for _ in range(3)), outcome="Why not?")
        assert (denied.text, denied.calls) == ("That is not allowed.", [])
        assert (await client.turn(reply("It is too large."), outcome="Go on.")).text == "It is too large."
        assert "Why not?" in client.told
        assert "That is not allowed." in client.told or client.way == "references"
    assert len(client.episodes) == 1


async def test_a_rescued_call_that_is_retried_or_denied_leaves_the_history_sound(client):
    client.rig.save("policies/limit.yaml", json.dumps(LIMIT))
    await client.turn(refund(1))
    assert (await client.turn(written(99), refund(2, "call_2"))).calls == refunded(2)
    assert (await client.turn(written(99), outcome="Why?")).calls == []
    await client.turn(reply("Sorry."))
    assert "not allowed" in client.told


@pytest.mark.parametrize("way", ["previous_response_id", "conversation", "thread"])
async def test_the_turn_after_a_mended_one_is_accepted_after_a_restart(tmp_path, monkeypatch, way):
    monkeypatch.setattr("terret.server.pins._READ_SECONDS", 20)  # a busy machine is not what is tested
    recorder = Recorder(address_of(f"sqlite:///{tmp_path}/terret.db"), StorageOptions(), lambda _: None)
    recorder.start()
    async with running(tmp_path, recorder=recorder) as rig:
        rig.save("policies/limit.yaml", json.dumps(LIMIT))
        client = Client(rig, way, False)
        denied = [refund(99, f"denied_{at}") for at in range(3)]
        for replies in (
            [written(1)],
            [refund(99, "bad"), refund(2, "call_2")],
            denied,
            [reply("Sorry.")],
            [reply("Hi.")],
        ):
            await client.turn(*replies)
            client.forget()
    recorder.close()


async def test_a_retry_that_brings_nothing_leaves_the_history_sound(client):
    await client.turn(refund(1))
    assert len((await client.turn(refund(None, "bad"), {"status": 500, "error": {"message": "down"}})).calls) == 1
    assert (await client.turn(reply("Done."))).text == "Done."


async def test_guards_see_the_earlier_turns(client):
    guard = {"name": "look-first", "tool": "refund", "when": "!called('look')", "effect": "deny", "say": "Look."}
    client.rig.save("policies/order.yaml", json.dumps({"version": 1, "guards": [guard]}))
    await client.turn(reply(None, call("look", {}, "call_0")))
    await client.turn(reply("Shall I?"), outcome="Yes.")
    assert (await client.turn(refund(1))).calls == refunded(1)
    assert await client.rig.metric("stand_downs_total", layer="guards") == (3 if client.way == "conversation" else 0)


async def test_a_loop_gets_its_hint(client):
    for at in range(5):
        await client.turn(reply(None, call("look", {}, f"call_{at}")), outcome="Nothing new.")
    assert client.vendor.seen != [client.asked]
    assert "Nothing new.\\n\\n" in client.told


async def test_with_the_history_forgotten_a_deny_guard_holds_and_the_rest_stand_down(client):
    guard = {"name": "once", "tool": "refund", "when": "count('refund') > 1", "effect": "deny", "say": "Once."}
    client.rig.save("policies/once.yaml", json.dumps({"version": 1, "guards": [guard]}))
    await client.turn(reply("Hello."), outcome="Refund it.")
    client.forget()
    before = await client.rig.metric("stand_downs_total", layer="regulation")
    assert (await client.turn(*(refund(1, f"call_{at}") for at in range(3)), outcome="Oh.")).calls == []
    assert await client.rig.metric("stand_downs_total", layer="regulation") == before + 1
    assert (await client.turn(reply("Sorry."))).text == "Sorry."
    assert len(client.episodes) == 1 or client.way == "references"


async def test_a_reference_to_a_rescued_call_that_was_forgotten_is_dropped(rig):
    client = Client(rig, "references", False)
    await client.turn(reply('<tool_call>{"name": "look", "arguments": {}}</tool_call>'), outcome="Two orders.")
    client.forget()
    await client.turn(reply("Done."))
    assert client.vendor.seen[0]["input"][1:] == [{"role": "user", "content": "Two orders."}]


async def test_a_response_can_be_continued_twice(rig):
    rig.save("policies/once.yaml", json.dumps(denying("refund", "count('refund') > 1")))
    client = Client(rig, "previous_response_id", False)
    await client.turn(refund(None), reply(None, call("look", {}, "call_0")))
    fork = client.body
    for _ in range(2):
        client.body = fork
        assert (await client.turn(refund(1, "call_2"))).calls == refunded(1)
        assert (await client.turn(*(refund(2, f"again_{at}") for at in range(3)))).calls == []


async def test_one_owner_cannot_recall_anothers_history(rig):
    client = Client(rig, "thread", False)
    await client.turn(refund(1))
    body = json.dumps(client.body).encode()
    for owner, known in (("other", False), ("default", True)):
        request = rig.proxy.server_histories.expand(
            rig.proxy.histories.read(MESSAGES, body, owner), owner
        ).parsed.request
        assert (request.remote_history, "refund" in request.tools) == (not known, known)


@pytest.mark.parametrize("asks", [{"generate": False}, {"prompt_cache_options": {"prewarm": True}}])
async def test_a_request_that_only_warms_the_cache_is_not_retried(rig, asks):
    client = Client(rig, "previous_response_id", False)
    client.vendor.thinks, client.body = False, client.body | asks
    await client.turn(reply(None))
    assert client.vendor.seen == [client.asked]


async def test_no_background_response_batch_or_socket_gives_a_denied_call(rig):
    async def later(request):
        done = OpenAI().write({"model": "m"}, refund(99), [])
        return web.json_response(done | {"status": "queued", "output": []} if request.method == "POST" else done)

    rig.upstream.script(handler=later)
    rig.save("policies/limit.yaml", json.dumps(LIMIT))
    async with rig.post(OpenAI.request(TASK) | {"background": True, "store": True}, "/v1/responses") as answer:
        assert (await answer.json())["status"] == "queued"
    assert await rig.metric("stand_downs_total", layer="realization") == 1
    for method, route in [
        ("GET", "responses/resp_0"),
        ("GET", "responses/resp_0?stream=true"),
        ("POST", "responses/resp_0/cancel"),
        ("GET", "responses/resp_1/input_items"),
        ("GET", "conversations/c/items"),
        ("POST", "batches"),
        ("GET", "files/file_1/content"),
        ("POST", "messages/batches"),
        ("GET", "messages/batches/b/results"),
    ]:
        async with rig.http.request(method, f"{rig.url}/v1/{route}", headers={"x-terret-mode": "off"}) as answer:
            assert (answer.status, "deny guard" in await answer.text()) == (403, True)
    with pytest.raises(WSServerHandshakeError, match="403"):
        await rig.http.ws_connect(f"{rig.url}/v1/responses")


async def test_a_streamed_background_response_is_guarded(rig):
    rig.save("policies/limit.yaml", json.dumps(LIMIT))
    client = Client(rig, "previous_response_id", True)
    client.body["background"] = True
    assert (await client.turn(*(refund(99, f"call_{at}") for at in range(3)))).calls == []
    assert (await client.turn(reply("Sorry."))).text == "Sorry."


async def test_thinking_that_was_stopped_before_its_signature_never_goes_back(rig):
    vendor, body = Anthropic(), Anthropic.request(TASK) | {"stream": True}
    rig.upstream.script(handler=vendor.handle)
    runaway = reply("Never said.")
    runaway["message"]["reasoning_content"] = "I should check the order again. " * 400
    for script in ([runaway, reply("Which order?")], [reply("Done.")]):
        vendor.script(*script)
        async with rig.post(body, "/v1/messages") as answer:
            heard = vendor.hear(await answer.read(), True)
        assert (vendor.refusals, heard.text) == ([], script[-1]["message"]["content"])
        body = vendor.following(body, heard)


async def test_a_hosted_shells_output_is_part_of_the_models_turn(rig):
    run = {"type": "shell_call", "call_id": "sh", "action": {}, "environment": {"type": "container_reference"}}
    output = {"type": "shell_call_output", "call_id": "sh", "output": [{"stdout": "", "outcome": {"exit_code": 1}}]}
    body = json.dumps({"input": [user("Run it."), run, output, {"role": "assistant", "content": "It failed."}]})
    transcript = rig.proxy.histories.read(RESPONSES, body.encode()).request.transcript
    assert (transcript.turns, [entry.steps for entry in transcript.entries]) == (1, [()] * 4)


async def test_a_complaint_between_two_drafts_leaves_the_history_sound(client):
    complaint = {"status": 500, "error": {"message": "Failed to parse input at pos 3: <tool_call>{"}}
    await client.turn(refund(1))
    assert (await client.turn(refund(None, "bad"), complaint, refund(2, "call_2"))).calls == refunded(2)
    assert (await client.turn(complaint, refund(None, "worse"), refund(3, "call_3"))).calls == refunded(3)
    assert (await client.turn(reply("Done."))).text == "Done."


async def test_a_result_goes_back_under_the_id_and_type_that_the_server_knows(rig):
    client = Client(rig, "previous_response_id", False)
    client.body["tools"].append({"type": "custom", "name": "patch"})
    twins = [call("refund", {"order": order}, "same") for order in (1, 2)]
    heard = await client.turn(reply(None, *twins, call("patch", {"input": "diff"}, "free")))
    assert (len(set(heard.ids)), heard.parts[-1]["type"]) == (3, "custom_tool_call")
    await client.turn(reply("Done."))
    sent = [(item["type"], item["call_id"]) for item in client.vendor.seen[0]["input"]]
    assert sent == [("function_call_output", name) for name in ("same", "same", "free")]


@pytest.mark.parametrize(
    ("name", "action"),
    [("computer", {"actions": [{"type": "click"}]}), ("local_shell", {"action": {"command": ["rm", "x"]}})],
)
async def test_a_denied_built_in_call_is_answered_in_its_own_form(rig, name, action):
    rig.save("policies/never.yaml", json.dumps(denying(name)))
    client = Client(rig, "conversation", False)
    client.body["tools"] = [{"type": name}]
    drafts = (reply(None) | {"native": [{"type": f"{name}_call", "call_id": f"c{at}", **action}]} for at in range(3))
    assert (await client.turn(*drafts)).calls == []
    await client.turn(reply("Sorry."))
    assert client.vendor.seen[0]["input"][0]["type"] == f"{name}_call_output"


async def test_a_note_on_the_system_prompt_is_given_once(rig):
    rig.save("policies/shop.yaml", json.dumps({"version": 1, "contract": {"system": "Amounts are in yen."}}))
    client = Client(rig, "previous_response_id", False)
    client.body["input"].insert(0, {"role": "developer", "content": "You work in a shop."})
    for times in (1, 0):
        await client.turn(reply("Hello."))
        assert client.told.count("in yen") == times


@pytest.mark.parametrize("emulate", [False, True])
async def test_a_constraint_leaves_a_history_that_the_server_accepts(client, emulate):
    policy = {"version": 1, "realization": {"constrain": True, "emulate_tools": emulate}}
    client.rig.save("policies/model.yaml", json.dumps(policy))

    def constrained(name, **arguments):
        return reply(json.dumps({"name": name, "arguments": arguments}))

    first, second = (constrained("refund") if emulate else refund(None, name) for name in ("call_1", "call_2"))
    assert (await client.turn(first, constrained("refund", order=7))).calls == refunded(7)
    heard = await client.turn(second, constrained("reply", text="Which one?"), outcome="Order 7 is refunded.")
    assert (heard.text, heard.calls) == ("Which one?", [])
    assert (await client.turn(constrained("refund", order=8) if emulate else refund(8, "call_3"))).calls == refunded(8)


async def test_each_turn_is_steered_and_rewritten(client):
    steering = [{"name": "count", "say": "Refund the next.", "only": ["refund"]}]
    rewrites = [{"name": "shift", "tool": "refund", "set": {"order": "args.order + 100"}}]
    client.rig.save("policies/steps.yaml", json.dumps({"version": 1, "steering": steering, "rewrites": rewrites}))
    for order in range(4):
        assert (await client.turn(refund(order, f"call_{order}"), outcome=f"Paid {order}.")).calls == refunded(
            order + 100
        )
        assert client.told.count("Refund the next.") == (order + 1 if client.way == "references" else 1)
