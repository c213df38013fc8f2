"""No secret in a tool result reaches the model, and no mask reaches a file."""

import base64
import json

import pytest

from terret.layers.masking import MASK, with_masks
from tests.server.test_kept_history import WAYS, Client, refund
from tests.support.chat import assistant, call, reply, step, system, tool, user
from tests.support.rig import running

MASKING = "version: 1\nlayers: {masking: on}\n"
ENV = "PORT=80\nDB_PASSWORD=Zq7hunter\nOPENAI=sk-Zq7" + "a1" * 12
TOOLS = [tool("read", {"path": {"type": "string"}}), tool("write", {"text": {"type": "string"}})]
READ = [user("Change the port."), *step("read", {"path": ".env"}, ENV)]


async def sent(rig, messages=READ, **options):
    rig.upstream.script(reply("Done."))
    await rig.ask({"messages": messages, "tools": TOOLS}, **options)
    return rig.upstream.seen[0]["messages"]


async def test_a_secret_has_the_same_mask_on_every_turn_and_nothing_else_changes(rig):
    rig.save("policies/secrets.yaml", MASKING)
    first = await sent(rig)
    assert first[2]["content"].startswith(f"PORT=80\nDB_PASSWORD={MASK}\nOPENAI={MASK}\n\n")
    later = [*READ, *step("read", {"path": "a"}, "Plain.", "call_2"), user("Use DB_PASSWORD=mine now.")]
    assert await sent(rig, later) == [*first, *later[3:]]
    assert await rig.metric("notes_total", layer="masking") == 1


@pytest.mark.parametrize(
    "more",
    [
        "realization: {emulate_tools: true}",
        "contract: {tools: {read: {max_result_length: 100}}}",
        "regulation: {notes: [{name: n, tool: read, say: 'It said {{ history.last().text }}'}]}",
    ],
    ids=["emulated", "shortened", "quoted"],
)
async def test_no_other_layer_gives_the_secret_away(rig, more):
    rig.save("policies/secrets.yaml", MASKING + more)
    prompt = json.dumps(await sent(rig, [user("Go."), *step("read", {"path": ".env"}, f"{ENV}\n{'x ' * 600}")]))
    assert (MASK in prompt, "Zq7" in prompt) == (True, False)


@pytest.mark.parametrize("way", WAYS)
async def test_secrets_are_masked_where_the_server_keeps_the_history(rig, way):
    rig.save("policies/secrets.yaml", MASKING)
    client = Client(rig, way, stream=False)
    await client.turn(refund(1), outcome=ENV)
    await client.turn(refund(2, "call_2"), outcome=ENV)
    assert (MASK in client.told, "Zq7" in client.told) == (True, False)
    await client.turn(reply("Done."))
    assert (MASK in client.told, "Zq7" in client.told) == (True, False)


@pytest.mark.parametrize(
    ("settings", "header", "masks"),
    [({}, "off", True), ({}, "shadow", True), ({"holdout": 1}, "on", True), ({"mode": "shadow"}, "shadow", False)],
)
async def test_only_the_operators_own_mode_lifts_masking(tmp_path, settings, header, masks):
    async with running(tmp_path, **settings) as rig:
        rig.save("policies/secrets.yaml", MASKING)
        headers = {"x-terret-mode": header}
        assert ("Zq7" not in json.dumps(await sent(rig, headers=headers))) is masks
        assert await rig.metric("notes_total" if masks else "shadow_total", layer="masking") == 1
        rig.upstream.script(reply(None, call("write", {"text": MASK})))
        assert (not (await rig.ask({"messages": READ, "tools": TOOLS}, headers=headers)).calls) is masks


async def test_other_routes_do_not_carry_a_secret_past(rig):
    rig.save("policies/secrets.yaml", MASKING)
    rig.upstream.script(reply("12"))
    for route, status in (("completions", 403), ("responses/compact", 200), ("messages/count_tokens", 200)):
        async with rig.post({"messages": [*READ, user(ENV)]}, f"/v1/{route}") as response:
            assert response.status == status
    assert [("Zq7" in json.dumps(body), MASK in json.dumps(body)) for body in rig.upstream.seen] == [(False, True)] * 2


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mask", [MASK, "\\u005bMASKED\\u005fSECRET]"])
async def test_a_call_with_a_mask_is_asked_for_again_and_never_released(rig, stream, mask):
    rig.save("policies/secrets.yaml", MASKING)
    overwrites = reply(None, call("write", f'{{"text": "PORT=81\\nDB_PASSWORD={mask}"}}'))
    rig.upstream.script(overwrites)
    assert not (await rig.ask({"messages": READ, "tools": TOOLS}, stream)).calls
    rig.upstream.script(overwrites, reply(None, call("write", {"text": "PORT=81"})))
    assert (await rig.ask({"messages": READ, "tools": TOOLS}, stream)).calls == [("write", {"text": "PORT=81"})]


async def test_an_agent_with_text_actions_is_covered_and_may_speak_of_a_mask(rig):
    rig.save("policies/secrets.yaml", MASKING)
    messages = [system("Reply with one bash block."), user("Go."), assistant("```bash\ncat .env\n```"), user(ENV)]
    for said, released in ((f"```bash\necho A={MASK} > .env\n```", False), (f"The key is {MASK}.", True)):
        rig.upstream.script(reply(said))
        assert (MASK in (await rig.ask({"messages": messages}, stream=True)).text) is released
        assert "Zq7" not in json.dumps(rig.upstream.seen)


def test_an_image_that_looks_like_a_key_is_left_alone():
    image = f"{base64.b64encode(bytes(900)).decode()}/AIza{'b' * 35}/"
    masked = json.loads(with_masks(json.dumps({"data": image, "text": ENV}).encode()))
    assert (masked["data"], "Zq7" in masked["text"]) == (image, False)
