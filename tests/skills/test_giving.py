from terret.layers.skills import skill_notes
from terret.policy.library import Library, Skill
from terret.policy.library.skill import cut
from terret.policy.rules import Rules
from terret.policy.sections.skills import Skills
from tests.skills.shelf import LIBRARY
from tests.support.chat import assistant, context_of, step, system, tool, user

LOCKED = Library([Skill("stale-lock", "Clear it.", "Remove the lock.", errors=("index.lock",), tools=("bash",))])
SECTIONS = "# Title\n\n" + "".join(f"## Part {n}\n\n```sh\n# a comment\n\n{'x' * 300}\n```\n\n" for n in range(9))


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


def test_an_oversized_skill_is_cut_at_a_heading_and_says_so():
    (note,) = notes_on(user("Refund my order"), library=Library([Skill("refund-order", "", SECTIONS)]), size=1000)
    assert "Part 1" in note.text
    assert "Part 2" not in note.text
    assert "```\n\n(The rest" in note.text


def test_a_skill_with_no_headings_is_cut_at_a_paragraph():
    assert cut("one two\nthree\n\nfour five\nsix seven", 26) == "one two\nthree"
    assert cut("x" * 50, 20) == "x" * 20


def test_a_conversation_has_a_budget():
    library = Library(Skill(name, "", "x" * 900) for name in ("refund-order", "release-notes"))
    messages = user("Refund my order"), assistant("Done."), user("Write the release notes")
    assert len(notes_on(*messages, library=library, budget=1800)) == 2
    assert len(notes_on(*messages, library=library, budget=1000)) == 1
