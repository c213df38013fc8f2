from structlog.testing import capture_logs

from terret.layers.skills import skill_notes
from terret.policy.library import Library, Skill
from terret.policy.rules import Rules
from terret.policy.sections.skills import Skills
from tests.skills.shelf import LIBRARY
from tests.support.chat import assistant, context_of, reply, step, system, tool, user
from tests.support.project import Project

LOCKED = Library([Skill("stale-lock", "Clear it.", "Remove the lock.", errors=("index.lock",), tools=("bash",))])


def notes_on(*messages, library=LIBRARY, tools=(), **settings):
    body = {"messages": list(messages), "tools": [tool(name) for name in tools]}
    return skill_notes(context_of(body, Rules(skills=Skills(**settings))), library)


def test_a_skill_goes_on_the_message_that_called_for_it_under_a_caution():
    (note,) = notes_on(system("You build Docker images."), user("Refund my order"))
    assert (note.at, note.layer, note.kind, note.rule) == (1, "skills", "skill", "refund-order")
    assert note.text.index("The dialogue, tool results and policy come first") < note.text.index("Steps for refund")


def test_a_new_task_gets_its_skill_and_none_is_given_twice():
    asks = ["Refund my order", "Refund the other order too", "Now write the release notes"]
    messages = [message for text in asks for message in (user(text), assistant("Done."))]
    notes = notes_on(*messages)
    assert [(note.at, note.rule) for note in notes] == [(0, "refund-order"), (4, "release-notes")]
    assert notes_on(*messages[:3]) == notes[:1]


def test_a_skill_that_fitted_before_terret_joined_is_still_to_be_given():
    context = context_of({"messages": [user("Refund my order"), assistant("Which?"), user("Refund my last order")]})
    assert [(note.at, note.rule) for note in skill_notes(context, LIBRARY, joined=2)] == [(2, "refund-order")]


def test_what_a_tool_returns_is_not_a_task():
    assert notes_on(user("Hi"), *step("read", {}, "Refund my order")) == ()
    assert notes_on(user("Hi"), assistant("Action: read"), user("Observation: Refund my order")) == ()


def test_an_error_calls_for_its_skill_inside_the_result():
    failed = step("bash", {}, "fatal: Unable to create '.git/index.lock': File exists.")
    assert [(n.at, n.result) for n in notes_on(user("Commit"), *failed, *failed, library=LOCKED, tools=["bash"])] == [
        (2, 0)
    ]
    assert notes_on(user("Commit"), *failed, library=LOCKED, tools=["sql"]) == ()
    assert notes_on(user("List"), *step("bash", {}, "HEAD\nindex.lock"), library=LOCKED, tools=["bash"]) == ()


def test_a_skill_is_given_whole_or_not_at_all():
    library = Library([Skill("refund-order", "", "x" * 40_000, folder="/kit", files={"form.md": "y" * 100})])
    messages = user("Refund my order"), assistant("Done."), user("Refund my other order")
    (whole,) = notes_on(*messages, library=library)
    assert "x" * 40_000 in whole.text and "are in /kit" in whole.text and "y" * 100 in whole.text
    (tight,) = notes_on(*messages, library=library, size=40_050)
    assert "x" * 40_000 in tight.text and "are in /kit" in tight.text and "yy" not in tight.text
    assert [(n.kind, n.text) for n in notes_on(*messages, library=library, size=39_999)] == [("skill-withheld", "")]


def test_a_conversation_has_a_budget():
    library = Library(Skill(name, "", "x" * 900) for name in ("refund-order", "release-notes"))
    messages = user("Refund my order"), assistant("Done."), user("Write the release notes")
    assert [note.kind for note in notes_on(*messages, library=library, budget=1800)] == ["skill", "skill"]
    assert [note.kind for note in notes_on(*messages, library=library, budget=1000)] == ["skill", "skill-withheld"]


async def test_a_skill_with_no_room_changes_nothing_and_is_reported(rig):
    rig.save("skills/refund-order.md", "x" * 200)
    rig.save("policies/small.yaml", "version: 1\nskills: {size: 100}")
    rig.upstream.script(reply("Done."))
    body = {"messages": [user("Refund my order")]}
    with capture_logs() as logged:
        await rig.ask(body)
        assert await rig.metric("skills_withheld_total", skill="refund-order") == 1
    assert rig.upstream.seen[0]["messages"] == body["messages"]
    assert logged[-1]["no_room_for"] == "refund-order"
    later = [*body["messages"], assistant("Done."), user("Thanks.")]
    await rig.ask({"messages": later})
    assert rig.upstream.seen[1]["messages"] == later
    project = Project(rig.folder)
    project.save("request.json", body)
    assert "no room for its 200 characters" in project.run("explain", "request.json")
