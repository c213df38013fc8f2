import subprocess
import sys

import msgspec
import pytest

from terret.policy.library import Library, Skill, load_library
from terret.policy.problems import PolicyError

FILE = "---\nname: rotate\ndescription: Rotate a certificate.\n---\nStage it, então swap.\n"
PLAIN = ("rotate", "Rotate a certificate.", "Stage it, então swap.")
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefghijk", "bcdefghijkl", strict=True)
)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def only_skill(folder, content, name="a/SKILL.md"):
    (skill,) = load_library(write(folder, {name: content})).skills
    return skill


def with_keys(lines):
    return FILE.replace("---\nStage", f"{lines}\n---\nStage")


SAME = {
    "notepad": FILE.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": FILE.replace("\n", "\r"),
    "blank lines first": "\n\n" + FILE,
    "trailing spaces": FILE.replace("\n", "  \n"),
    "capital keys": FILE.replace("name", "Name").replace("description", "Description"),
    "folded": FILE.replace("Rotate a ", ">-\n  Rotate a\n  "),
    "quoted": FILE.replace("Rotate a certificate.", '"Rotate a certificate."'),
    "others' keys": with_keys("license: MIT\nallowed-tools: Bash(git:*) Read\ntools: [x]\nmetadata:\n  a: {b: 1}"),
    "a hint that is not YAML": with_keys("argument-hint: [file] [format]\npaths: **/*.py"),
    "an alias bomb that is never read": with_keys(BOMB),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form):
    skill = only_skill(tmp_path, SAME[form])
    assert (skill.name, skill.description, skill.body) == PLAIN


@pytest.mark.parametrize(
    "description",
    ["Use when: it expires", 'Say "no": twice', "`tls`: rotate it", "on", "1.10", '"Rotate" or renew: both'],
)
def test_a_description_is_the_text_that_was_typed(tmp_path, description):
    assert only_skill(tmp_path, FILE.replace("Rotate a certificate.", description)).description == description


def test_a_description_with_a_colon_may_run_over_lines(tmp_path):
    content = with_keys("terret:\n  vetoes: [no, on]").replace("Rotate a certificate.", "Use when:\n  it expires: soon")
    skill = only_skill(tmp_path, content)
    assert (skill.description, skill.vetoes) == ("Use when: it expires: soon", ("no", "on"))


def test_plain_markdown_is_named_by_its_file_and_found_by_its_opening(tmp_path):
    skill = only_skill(tmp_path, "# Rotate a certificate\n\nStage it.", "Rotate.MD")
    assert (skill.name, skill.description) == ("Rotate", "# Rotate a certificate Stage it.")


def test_terrets_own_keys_are_read(tmp_path):
    keys = "terret:\n  requires: tls\n  tools: [bash]\n  errors: [x509]\n  examples:\n    finds: [a b]\n    skips: c"
    skill = only_skill(tmp_path, with_keys(keys))
    assert (skill.requires, skill.tools, skill.errors) == (("tls",), ("bash",), ("x509",))
    assert (skill.finds, skill.skips) == (("a b",), ("c",))


KIT = ["skills/a/SKILL.md", "skills/b.md", "NOTES.md", "docs/c.md", "agents/d.md", "template/SKILL.md"]


@pytest.mark.parametrize(
    ("mark", "names", "skills"),
    [
        ("kit/.git/HEAD", KIT, KIT[:2]),
        ("kit/.claude-plugin/plugin.json", KIT, KIT[:2]),
        (".git/HEAD", KIT, KIT[:2]),
        ("kit/.git", ["release-notes.md", "sql/a.md", "HISTORY.md", "docs/b.md"], ["release-notes.md", "sql/a.md"]),
        (".git/HEAD", ["PDF.md", "a/SKILL.md", "docs/b.md"], ["PDF.md", "a/SKILL.md", "docs/b.md"]),
    ],
    ids=["a clone", "an archive", "a clone as the folder", "a clone of plain skills", "the user's own repository"],
)
def test_a_repositorys_own_documents_are_not_skills(tmp_path, mark, names, skills):
    top = mark.partition(".")[0]
    write(tmp_path, {mark: ""} | {top + name: "Steps." for name in names})
    assert [skill.file for skill in load_library(tmp_path).skills] == [top + name for name in skills]


def test_the_small_files_that_a_skill_names_come_with_it_and_follow_a_save(tmp_path):
    body = "Read [the form](./examples/form.txt), FORMS.md and big.md. Run scripts/go.py with token.json."
    files = {
        "examples/form.txt": "\ufeffA\r\nB",
        "forms.md": "F",
        "big.md": "x" * 5000,
        "orm.md": "no",
        "other.md": "no",
    }
    files |= {"scripts/go.py": "pass", "token.json": "secret", "SKILL.md": body}
    library = load_library(write(tmp_path, {f"a/{name}": text for name, text in files.items()}))
    assert library.skills[0].files == {"examples/form.txt": "A\nB", "forms.md": "F"}
    assert library.skills[0].folder == str(tmp_path / "a")
    assert load_library(write(tmp_path, {"a/forms.md": "New"}), library).skills[0].files["forms.md"] == "New"


def test_nothing_outside_a_skills_folder_is_read(tmp_path):
    body = f"See ../../outside/x.md, {tmp_path}/outside/x.md, link.md, references/x.md and env.md."
    write(tmp_path, {"outside/x.md": "secret", "skills/a/SKILL.md": body, "skills/a/.env": "secret"})
    (tmp_path / "skills/a/link.md").symlink_to(tmp_path / "outside/x.md")
    (tmp_path / "skills/a/env.md").symlink_to(".env")
    (tmp_path / "skills/a/references").symlink_to(tmp_path / "outside")
    assert [skill.files for skill in load_library(tmp_path / "skills").skills] == [{}]


def test_the_operators_links_lead_anywhere_and_those_of_a_clone_or_a_skill_do_not(tmp_path):
    write(tmp_path, dict.fromkeys(["out/notes.md", "out/b/SKILL.md", "mine.md"], "Steps."))
    write(tmp_path, dict.fromkeys(["skills/a/SKILL.md", "skills/kit/.git/HEAD", "skills/kit/docs/c.md"], "Steps."))
    links = {"a/more": "out", "kit/skills/more": "out", "kit/skills/notes.md": "out/notes.md"}
    links |= {"kit/skills/d/SKILL.md": "out/notes.md", "kit/skills/c.md": "skills/kit/docs/c.md", "mine.md": "mine.md"}
    for name, target in links.items():
        (link := tmp_path / "skills" / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(tmp_path / target)
    found = [skill.file for skill in load_library(tmp_path / "skills").skills]
    assert found == ["a/SKILL.md", "kit/skills/c.md", "mine.md"]


def test_only_skills_are_skills(tmp_path):
    skills = ["one.md", "pack/three/skill.MD", "pack/two.md", "pack/zed/SKILL.md"]
    others = ["README.md", "pack/readme.zh.md", "LICENSE.md", "pack/zed/forms.md", "pack/zed/references/api.md"]
    backups = ["one.md~", "one.md.bak", ".#one.md", "#one.md#", "._one.md", ".one.md.swp", ".git/x.md", "one.bak.md"]
    write(tmp_path, dict.fromkeys(skills, "Steps.") | dict.fromkeys(others + backups, b"\xff"))
    (tmp_path / "pack" / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.md").symlink_to(tmp_path / "nowhere")
    assert [skill.file for skill in load_library(tmp_path).skills] == skills


BAD = {
    "latin-1": (FILE.encode("latin-1"), 5, "not UTF-8"),
    "utf-16": (FILE.encode("utf-16"), 1, "not UTF-8"),
    "utf-16 with no mark": ("---\nname: a\n---\nb".encode("utf-16-le"), 1, "not UTF-8"),
    "cut in the front matter": (FILE[:30], 1, "never ends"),
    "cut after it": (FILE.partition("Stage")[0], 0, "no instructions"),
    "empty": ("", 0, "no instructions"),
    "a no-break space": ("---\nname: a\ndescription:\xa0Does it.\n---\nDo it.", 3, "no-break"),
    "a tab": (with_keys("terret:\n\tvetoes: [a]"), 5, "tab"),
    "an open list": (with_keys("terret:\n  vetoes: [a"), 5, "not YAML"),
    "a misspelt key": (with_keys("terret:\n  vetos: [a]"), 5, "Did you mean `vetoes`?"),
    "a key twice": (with_keys("terret:\n  vetoes: a\n  vetoes: b"), 6, "twice"),
    "a wordless phrase": (with_keys("terret:\n  vetoes: '!!'"), 5, "no word"),
    "a bomb that is read": (with_keys(BOMB + "terret:\n  vetoes: *l"), 14, "takes text"),
    "deep nesting": (with_keys("terret: " + "[ " * 9000 + "]" * 9000), 1, "nested"),
    "huge": ("x" * 1_000_001, 0, "over 1,000,000 bytes"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(tmp_path, fault):
    content, line, cause = BAD[fault]
    with pytest.raises(PolicyError) as caught:
        only_skill(tmp_path, content)
    (problem,) = caught.value.problems
    assert (problem.file, problem.line) == (str(tmp_path / "a/SKILL.md"), line)
    assert cause in str(problem)


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"a.md": FILE + "x" * 130_000}, "none over 120,000 is given"),
        ({"a.md": FILE, "b.md": FILE}, "same name"),
        ({"a.md": with_keys("vetoes: [a]")}, "under `terret:`"),
        ({"a.md": with_keys("teret:\n  vetoes: [a]")}, "under `terret:`"),
        ({"a.md": with_keys("disable-model-invocation: true")}, "never given"),
        ({"a/SKILL.md.txt": FILE}, "Remove the `.txt`"),
    ],
)
def test_what_may_surprise_the_author_is_a_warning(tmp_path, files, warning):
    (problem,) = load_library(write(tmp_path, files)).warnings
    assert warning in str(problem)


def test_a_reload_reads_only_what_changed(tmp_path):
    first = load_library(write(tmp_path, {"a.md": "One.", "b.md": "Two."}))
    assert load_library(tmp_path, first) is first
    second = load_library(write(tmp_path, {"b.md": "Three."}), first)
    assert second.skills[0] is first.skills[0]
    assert (second.skills[1].body, second.digest != first.digest) == ("Three.", True)


def test_a_library_is_the_same_wherever_it_lies_and_after_storing(tmp_path):
    here, there = (load_library(write(tmp_path / name, {"a/SKILL.md": FILE})) for name in "xy")
    restored = Library(msgspec.json.decode(msgspec.json.encode(here.skills), type=list[Skill]))
    assert here.digest == there.digest == restored.digest


def test_with_no_skills_numpy_is_not_imported(tmp_path):
    program = (
        "import sys, pathlib, terret.layers.skills, terret.policy.library as library;"
        "assert not library.load_library(pathlib.Path('missing')).skills and 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
