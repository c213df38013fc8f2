"""What the console's pages are told."""

from aiohttp import web

from terret.store.options import StorageOptions
from tests.support.chat import assistant, user
from tests.support.desk import MANAGER, POLICY, TOO_MUCH, api, desk, turn

GUARD = (
    "- name: refund-limit\n  tool: refund\n  when: args.amount > 10000\n  effect: deny\n  say: That needs a manager."
)


async def test_a_timeline_quotes_the_rule_as_it_stood(shop):
    await turn(shop, "e", "Refund A4.", TOO_MUCH, MANAGER)

    async def guard():
        _, timeline = await api(shop, "GET console/timeline", episode="e")
        return next(
            (s["text"], s["line"], s["changed"]) for s in timeline["turns"][0]["sources"] if s["layer"] == "guards"
        )

    assert await guard() == (GUARD, 7, False)
    shop.save("policies/shop.yaml", POLICY.replace("10000", "5"))
    assert await guard() == (GUARD, 7, True)


async def test_a_long_episode_comes_a_page_at_a_time_and_notes_on_tools_once(shop, monkeypatch):
    monkeypatch.setattr("terret.server.console.timeline.PAGE", 2)
    messages = []
    for number in range(5):
        messages.append(user(f"Message {number}." + "x" * 60_000 * (number == 4)))
        await turn(shop, "e", messages)
        messages.append(assistant("Done."))
    pages = [(await api(shop, "GET console/timeline", episode="e", turn=at))[1] for at in (-1, 4, 99)]
    assert [[each["number"] for each in page["turns"]] for page in pages] == [[1, 2], [3, 4], [5]]
    told, untold = (each["edits"] for each in pages[1]["turns"])
    (tool,) = told[0]["tools"]
    assert (tool["name"], tool["before"]["description"], untold) == ("refund", "Pays back.", [])
    assert "in cents" in tool["after"]["description"]
    assert pages[2]["turns"][0]["messages"][0]["text"].endswith("and 10,010 more characters")


async def test_the_overviews_chart_adds_up_to_its_figures(shop):
    await turn(shop, "a", "Refund A4.", TOO_MUCH, MANAGER)
    await turn(shop, "b", "Hello.")
    for period in ("hour", "day", "week", "month", "all"):
        _, data = await api(shop, "GET console/overview", period=period)
        assert sum(totals["turns"] for _, totals in data["series"]) == data["overview"]["served"]["turns"] == 2
        assert all(0 <= (start - data["since"]) / data["step"] < data["steps"] for start, _ in data["series"])


async def test_a_store_without_content_still_gives_a_timeline(tmp_path):
    async with desk(tmp_path, StorageOptions(content="none")) as rig:
        await turn(rig, "e", "Refund A4.", TOO_MUCH, MANAGER)
        status, timeline = await api(rig, "GET console/timeline", episode="e")
        assert (status, timeline["outline"]) == (200, [["guards"]])
        status, answer = await api(rig, "POST console/test", {"episode": "e", "turn": 1})
        assert (status, "without its content" in answer["error"]["message"]) == (400, True)


async def test_a_malformed_query_is_a_400(shop):
    asked = [("overview", {"period": "eon"}), ("episodes", {"offset": "x"}), ("episodes", {"result": "x"})]
    for name, params in [*asked, ("timeline", {}), ("proposals", {"run": "x"})]:
        assert (await api(shop, f"GET console/{name}", **params))[0] == 400
    for name in ("test", "answer"):
        assert (await api(shop, f"POST console/{name}", []))[0] == 400
    assert (await api(shop, "GET console/episodes", text='"\0 *) OR', offset="9" * 30, until="9" * 30))[0] == 200


async def test_a_system_prompt_outside_the_history_is_shown_and_saved(shop):
    async def answer(request):
        content = [{"type": "text", "text": "Hi."}]
        return web.json_response(
            {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}
        )

    shop.upstream.script(handler=answer)
    async with shop.post({"system": "Be brief.", "messages": [user("Hello.")]}, "/e/e/v1/messages") as response:
        assert response.status == 200
    _, timeline = await api(shop, "GET console/timeline", episode="e")
    assert [message["text"] for message in timeline["turns"][0]["messages"]] == ["Be brief.", "Hello."]
    assert "- system: Be brief." in (await api(shop, "POST console/test", {"episode": "e", "turn": 1}))[1]["text"]
