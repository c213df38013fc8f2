"""CEL's grammar."""

import re
from typing import Any, Literal

from msgspec import Struct

from terret.policy.patterns import SourceError

MAX_LENGTH = 10_000
MAX_DEPTH = 60

_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
      | (?P<raw>[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*"))
      | (?P<string>'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*")
      | (?P<double>[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+)
      | (?P<int>0x[0-9a-fA-F]{1,100}|[0-9]{1,100})
      | (?P<name>[A-Za-z_][A-Za-z0-9_]*)
      | (?P<sign>\|\||&&|[=!<>]=|\.\?|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|[0-3][0-7]{2}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_HABITS = {"and": "&&", "&": "&&", "or": "||", "|": "||", "not": "!", "=": "==", "is": "==", "if": "a ? b : c"}


class Node(Struct, frozen=True):
    kind: Literal["constant", "name", "operator", "function", "method", "list", "map"]
    value: Any
    """The constant, the name or the operator's sign. `a.b` and `a['b']` are both the operator `[]`."""
    children: tuple["Node", ...] = ()
    """For a method, the receiver comes first. For a map, keys and values alternate."""


def parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise SourceError(f"This expression is over {MAX_LENGTH:,} characters long.", "Split it with `let`.")
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    level = [tree]
    for _ in range(2 * MAX_DEPTH):
        level = [child for node in level for child in node.children]
    if level:
        raise _too_deep()
    return tree


def _too_deep() -> SourceError:
    return SourceError("This expression is nested too deeply.", "Split it with `let`, or use a list and `in`.")


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    if len(code) > 1:
        return chr(int(code, 8) if code[0].isdigit() else int(code[1:], 16))
    if code not in _ESCAPED:
        raise SourceError(f"`\\{code}` is not an escape.", "Write a regular expression as a raw string: r'\\d+'.")
    return _ESCAPED[code]


def _unquoted(text: str) -> str:
    return text[3:-3] if text[:3] in ("'''", '"""') else text[1:-1]


class _Parser:
    def __init__(self, source: str) -> None:
        found = [(token.lastgroup or "", token[0]) for token in _TOKEN.finditer(source)]
        self._tokens = [token for token in found if token[0] != "space"] + [("end", "")]
        self._at = self._depth = 0

    def expression(self) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _too_deep()
        node = self._binary(0)
        if self._take("?"):
            then = self._binary(0)
            self.expect(":")
            node = Node("operator", "?:", (node, then, self.expression()))
        self._depth -= 1
        return node

    def expect(self, text: str) -> None:
        if not self._take(text):
            raise self._unexpected(f"`{text}`" if text else "an operator")

    def _take(self, text: str) -> bool:
        taken = self._tokens[self._at][1] == text
        self._at += taken
        return taken

    def _unexpected(self, wanted: str) -> SourceError:
        text, before = self._tokens[self._at][1], self._tokens[self._at - 1][1]
        fix = next((f"CEL writes `{word}` as `{_HABITS[word]}`." for word in (text, before) if word in _HABITS), "")
        if text in ("'", '"'):
            return SourceError("A string in this expression is not closed.", f"Add the closing {text}.")
        found = f"`{text}`" if text else "the end"
        place = f" after `{before}`" if before else ""
        return SourceError(f"Expected {wanted}{place}, but found {found}.", fix)

    def _binary(self, lowest: int) -> Node:
        node = self._unary()
        while (level := _PRECEDENCE.get(sign := self._tokens[self._at][1], -1)) >= lowest:
            self._at += 1
            node = Node("operator", sign, (node, self._binary(level + 1)))
        return node

    def _unary(self) -> Node:
        signs = []
        while (sign := self._tokens[self._at][1]) in ("!", "-"):
            signs.append("!" if sign == "!" else "negate")
            self._at += 1
        node = self._members(self._primary())
        for sign in reversed(signs):
            node = Node("operator", sign, (node,))
        return node

    def _members(self, node: Node) -> Node:
        while True:
            if self._take("["):
                self._take("?")
                node = Node("operator", "[]", (node, self.expression()))
                self.expect("]")
            elif self._take(".") or self._take(".?"):
                kind, name = self._tokens[self._at]
                if kind != "name":
                    raise self._unexpected("a name")
                self._at += 1
                if self._take("("):
                    node = Node("method", name, (node, *self._items(")")))
                else:
                    node = Node("operator", "[]", (node, Node("constant", name)))
            else:
                return node

    def _primary(self) -> Node:
        if self._take("("):
            node = self.expression()
            self.expect(")")
            return node
        if self._take("["):
            return Node("list", None, self._items("]"))
        if self._take("{"):
            return Node("map", None, self._items("}"))
        kind, text = self._tokens[self._at]
        if kind in ("sign", "end"):
            raise self._unexpected("a value")
        self._at += 1
        if kind != "name" or text in _CONSTANTS:
            return Node("constant", _constant(kind, text))
        return Node("function", text, self._items(")")) if self._take("(") else Node("name", text)

    def _items(self, closer: str) -> tuple[Node, ...]:
        items = []
        while not self._take(closer):
            items.append(self.expression())
            if closer == "}":
                self.expect(":")
                items.append(self.expression())
            if not self._take(","):
                self.expect(closer)
                break
        return tuple(items)


def _constant(kind: str, text: str) -> Any:
    match kind:
        case "raw":
            return _unquoted(text[1:])
        case "string":
            return _ESCAPE.sub(_unescaped, _unquoted(text))
        case "double":
            return float(text)
        case "int":
            return int(text, 16 if text.startswith("0x") else 10)
    return _CONSTANTS[text]
