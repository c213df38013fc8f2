import pytest

from terret.layers.skills import explain_lookup
from terret.policy.library import Library, Skill, bm25
from terret.policy.rules import Rules
from tests.skills.shelf import LIBRARY, SKILLS, UNWANTED, WANTED

CERTIFICATE = "Our TLS certificate is expiring, please rotate it"


def given(text, library=LIBRARY, tools=None):
    return [match.skill.name for match in explain_lookup(text, library, Rules(), tools) if not match.refusal]


def refusal(text, offered=None, **keys):
    library = Library([Skill("rotate-certificate", "Rotate an expiring TLS certificate.", "Steps.", **keys)])
    return explain_lookup(text, library, Rules(), offered)[0].refusal


@pytest.fixture(scope="module")
def crowd():
    filler = (
        Skill(f"job-{n}", f"Handle topic{n % 97} and area{n % 13} for a file or a table.", "x") for n in range(2000)
    )
    return Library([*filler, *SKILLS])


@pytest.mark.parametrize("text", WANTED)
def test_a_message_finds_its_skill_in_a_library_of_any_size(text, crowd):
    alone = Library(skill for skill in SKILLS if skill.name == WANTED[text])
    assert [given(text, library) for library in (alone, LIBRARY, crowd)] == [[WANTED[text]]] * 3


@pytest.mark.parametrize("text", UNWANTED)
def test_other_messages_find_none(text, crowd):
    assert [
        name for library in (LIBRARY, crowd, *(Library([s]) for s in SKILLS)) for name in given(text, library)
    ] == []


def test_scores_are_the_same_with_and_without_numpy(crowd, monkeypatch):
    def matches(few):
        monkeypatch.setattr(bm25, "_FEW_POSTINGS", few)
        return [explain_lookup(text, crowd, Rules()) for text in (*WANTED, *UNWANTED)]

    assert matches(0) == matches(bm25.MOST_POSTINGS)


def test_no_skills_is_no_trouble():
    assert given(CERTIFICATE, Library()) == []


def test_a_task_with_two_parts_finds_two_skills():
    assert set(given("Fix the flaky tests, then write the release notes")) == {"flaky-tests", "release-notes"}


def test_of_near_twins_the_closer_comes_first():
    twins = Library(
        Skill(f"{name}-certificate", f"Rotate a TLS certificate on {name}.", "x") for name in ("nginx", "envoy")
    )
    assert given("Rotate the certificate on envoy", twins)[0] == "envoy-certificate"
    assert len(given("Rotate the TLS certificate", twins)) == 2


@pytest.mark.parametrize(
    "wrap",
    [
        "<environment_context>\n{noise}\n</environment_context>\n{task}",
        "<system-reminder>{noise}</system-reminder>{task}<system-reminder>{noise}</system-reminder>",
        "# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>\n{noise}\n</INSTRUCTIONS>\n{task}",
        "<task>\n{task}\n</task>\n<environment_details>{noise}</environment_details>",
        "{noise}<user_query>{task}</user_query>",
        "Please solve this issue: {task}\n\nYou can execute bash commands and edit files. {noise}",
    ],
)
def test_boilerplate_does_not_decide_the_match(wrap):
    noise = "Build small Docker images with multi-stage Dockerfiles. " * 200
    assert given(wrap.format(noise=noise, task=CERTIFICATE)) == ["rotate-certificate"]
    assert given(wrap.format(noise=noise, task="What time is it?")) == []


def test_a_request_after_a_long_paste_is_found():
    assert given("INFO worker ok\n" * 5000 + CERTIFICATE) == ["rotate-certificate"]


def test_a_phrase_vetoes_in_any_inflection_and_only_as_whole_words():
    assert refusal(f"{CERTIFICATE} on the test servers", vetoes=("test server",)) == '"test server" vetoes it'
    assert refusal(f"{CERTIFICATE} on the latest server", vetoes=("test server",)) == ""


def test_one_of_the_required_phrases_must_be_there():
    assert "none of: nginx, load balancer" in refusal(CERTIFICATE, requires=("nginx", "load balancer"))
    assert refusal(f"{CERTIFICATE} on Nginx", requires=("nginx", "load balancer")) == ""


def test_a_skill_tied_to_tools_needs_one_of_them():
    assert "on offer" in refusal(CERTIFICATE, ["search"], tools=("bash", "*_shell"))
    assert refusal(CERTIFICATE, ["run_shell"], tools=("bash", "*_shell")) == ""


def test_skills_that_are_ruled_out_do_not_crowd_out_one_that_fits():
    narrow = (Skill(f"rotate-certificate-{n}", CERTIFICATE, "x", requires=(f"host{n}",)) for n in range(14))
    assert given(CERTIFICATE, Library([*narrow, Skill("tls", "Rotate an expiring certificate.", "x")])) == ["tls"]
