import re
from pathlib import Path

import msgspec

from terret.core.request import Request
from terret.layers.skills import explain_lookup
from terret.policy.library import load_library
from terret.policy.rules import Rules
from terret.policy.sections.regulation import Thresholds
from terret.policy.sections.skills import Skills
from terret.policy.snapshot import Snapshot
from tests.regulation.histories import history, notes_on


def page(name):
    return (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def rules_of(text):
    return Snapshot.of({"example": text}).select(Request(), {})


def test_the_example_skills_do_what_the_page_says(tmp_path):
    for number, text in enumerate(examples("skills.md", "markdown")):
        (tmp_path / f"{number}.md").write_text(text, encoding="utf-8")
    library = load_library(tmp_path)
    certificate, lock = library.skills

    def given(text):
        return [match.skill for match in explain_lookup(text, library, Rules()) if not match.refusal]

    assert given("Our TLS certificate is expiring") == [certificate]
    assert [given(text) for text in (*lock.finds, *lock.skips)] == [[lock], []]


def test_the_documented_defaults_are_the_defaults():
    (text,) = examples("skills.md", "yaml")
    assert rules_of(text).skills == Skills()
    table = re.findall(r"^\| `(\w+)` \| (\d+) \|", page("regulation.md"), re.MULTILINE)
    assert {name: int(value) for name, value in table} == msgspec.structs.asdict(Thresholds())


def test_the_regulation_examples_do_what_the_page_says():
    tuned, remarks, budget = map(rules_of, examples("regulation.md", "yaml"))
    listing = ("list_dir", {}, "a.css")
    assert len(notes_on(history("Go.", *[listing] * 3), tuned)) == 1
    (hint,) = notes_on(history("Go.", *[listing] * 4))
    assert hint.text.split() == examples("regulation.md", "text")[0].split()
    cart = ("get_cart", {}, {"items": [{"price": 5, "count": 2}, {"price": 1, "count": 1}]})
    notes = notes_on(history("Go.", ("update_order", {"order_id": "A1"}, "Error: A1 is locked"), cart), remarks)
    assert [note.text for note in notes] == ["[Note] Call unlock_order for A1 first.", "[Note] The items come to 11."]
    assert "32 of your 40" in notes_on(history("Go.", *(("read", {"n": n}, str(n)) for n in range(32))), budget)[0].text
