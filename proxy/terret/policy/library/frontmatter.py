"""The YAML between a skill file's first two `---` lines.

It is read as nodes, never as values: every scalar stays the text that was typed, and an alias is not expanded.
"""

import re
from collections.abc import Collection

import yaml

from terret.core.jsontext import dumps_text
from terret.policy.problems import PolicyError, Problem, suggestion

MAX_LENGTH = 32_000
MAX_DEPTH = 50
MAX_LIST_LENGTH = 16_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"\s*---[ \t]*(?=\n|\Z)")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_TOP_LEVEL_TEXT = re.compile(r"^([\w-]+):[ \t]+([^\s|>].*(?:\n +\S.*)*)", re.MULTILINE)
_TAB_INDENT = re.compile(r"^ *\t", re.MULTILINE)


class Keys:
    """One mapping of the front matter."""

    def __init__(self, file: str, node: yaml.Node | None, known: Collection[str] = ()) -> None:
        self._file = file
        self._values: dict[str, yaml.Node] = {}
        if node is None or node.value == "":
            return
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "Expected lines of the form `key: value`.")
        for key, value in node.value:
            name = key.value.lower() if isinstance(key, yaml.ScalarNode) else ""
            if known and name not in known:
                raise self._error(key, f"Unknown key `{name}`.", suggestion(name, known))
            if known and name in self._values:
                raise self._error(key, f"`{name}` is given twice.", "Join the two.")
            self._values[name] = value

    def names(self) -> Collection[str]:
        return self._values

    def line(self, key: str) -> int:
        return self._values[key].start_mark.line + 1

    def section(self, key: str, known: Collection[str]) -> "Keys":
        return Keys(self._file, self._values.get(key), known)

    def text(self, key: str) -> str:
        return " ".join(self.texts(key))

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of texts. A lone text is a list of one."""
        if (node := self._values.get(key)) is None:
            return ()
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        for item in items:
            if not isinstance(item, yaml.ScalarNode):
                raise self._error(item, f"`{key}` takes text.", "Put text that holds a colon in quotes.")
        if sum(len(item.value) for item in items) > MAX_LIST_LENGTH:
            raise self._error(node, f"`{key}` is longer than {MAX_LIST_LENGTH:,} characters.", "Shorten it.")
        return tuple(text for item in items if (text := " ".join(item.value.split())))

    def _error(self, node: yaml.Node, message: str, fix: str = "") -> PolicyError:
        return PolicyError([Problem(self._file, node.start_mark.line + 1, message, fix)])


def split(file: str, text: str) -> tuple[Keys, str]:
    """A file's front matter, which may be missing, and its body."""
    if not (opening := _OPENING.match(text)):
        return Keys(file, None), text
    if not (closing := _CLOSING.search(text, opening.end())):
        raise PolicyError([Problem(file, 1, "The front matter never ends.", "Close it with a line of `---`.")])
    if closing.start() > MAX_LENGTH:
        raise PolicyError([Problem(file, 1, f"The front matter is over {MAX_LENGTH:,} characters.", "Shorten it.")])
    # The leading lines stay, so that line numbers are the file's.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    return Keys(file, _composed(file, source)), text[closing.end() :]


def _composed(file: str, source: str) -> yaml.Node | None:
    try:
        return _compose(source)
    except yaml.YAMLError:
        pass
    try:
        # People write `description: Use when: ...`, which agents accept and YAML does not.
        return _compose(_TOP_LEVEL_TEXT.sub(_quoted, source))
    except yaml.YAMLError as error:
        raise PolicyError([_problem(file, source, error)]) from None


def _quoted(found: re.Match[str]) -> str:
    value = found[2].rstrip()
    if found[1] == "terret" or value[0] in "#&" or value[0] == value[-1] in "\"'":
        return found[0]
    return f"{found[1]}: {dumps_text(' '.join(found[2].split()))}" + "\n" * found[2].count("\n")


def _compose(source: str) -> yaml.Node | None:
    # libyaml builds nodes by recursion, which a long enough run of brackets would take past the stack.
    if len(source) > 1_000:
        depth = 0
        for event in yaml.parse(source, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise yaml.YAMLError(f"it is nested more than {MAX_DEPTH} levels deep")
    node: yaml.Node | None = yaml.compose(source, _LOADER)
    return node


def _problem(file: str, source: str, error: yaml.YAMLError) -> Problem:
    if tab := _TAB_INDENT.search(source):
        return Problem(file, source.count("\n", 0, tab.start()) + 1, "This line is indented with a tab.", "Use spaces.")
    if (at := source.find(":\xa0")) >= 0:
        return Problem(
            file, source.count("\n", 0, at) + 1, "This line has a no-break space after its `:`.", "Retype it."
        )
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.context_mark or error.problem_mark):
        return Problem(file, mark.line + 1, f"The front matter is not YAML: {error.problem}.")
    return Problem(file, 1, f"The front matter is not YAML: {str(error).splitlines()[0]}.")
