"""Splits a POSIX shell script into simple commands. It never refuses a script, since a shell runs the sound part.

A full parser would refuse one with a syntax error, and `shlex` knows no substitutions or here-documents.
"""

import re
from typing import Protocol

from msgspec import Struct

_GAP = re.compile(r"(?:[ \t\r]|\\\r?\n|#[^\n]*+)*+")
_ARITHMETIC = r"\(\((?:[^();&|]|\([^();&|]*+\))*+\)\)"
_OPERATOR = re.compile(
    rf"(?P<redirect>\d*+(?:<<<|<<-?|&>>?|>[>|&]|<[&>]|[<>](?!\()))|{_ARITHMETIC}|&&|\|[|&]?|[;&\n()]"
)
_EXPANSIONS = (
    rf"(?P<literal>\${_ARITHMETIC})|(?P<script>\$\()|`(?P<backquoted>(?:\\.|[^`\\])*+)`"
    r"|\$(?P<name>\w++)|\$\{(?P<braced>\w++)(?::?[-=](?P<default>[^{}]*+)|[^{}]*+)\}"
)
_UNQUOTED = re.compile(
    rf"""\$?'(?P<single>[^']*+)'|\$?(?P<double>")|\\(?P<escaped>.)|(?P<process>[<>]\()|{_EXPANSIONS}"""
    r"""|[^\s;&|()<>'"\\$`]++|[^ \t\r\n;&|()<>]""",
    re.DOTALL,
)
_QUOTED = re.compile(rf"""\\(?P<escaped>[$`"\\\n])|{_EXPANSIONS}|[^"\\$`]++|.""", re.DOTALL)
_ESCAPED_QUOTES = re.compile(r"\$'((?:\\.|[^'\\])*+)'", re.DOTALL)
_REST_OF_LINE = re.compile(r"""(?:\s(?<!\n)#[^\n]*+|\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|[^\n])*+\n?""", re.DOTALL)
_BARE_EXPANSION = re.compile(r"\$\w+|\$\{\w+\}|\$\(.*\)|`.*`", re.DOTALL)


class SimpleCommand(Struct):
    words: list[str] = []
    writes: list[str] = []
    """The files that its output is redirected to."""
    stdin: str = ""
    """The text that it is given, as far as the script shows it."""
    fed_by: list[str] = []
    """The programs whose output it is given, by a pipe or a substitution."""


class Output(Struct, frozen=True):
    text: str = ""
    programs: tuple[str, ...] = ()


class Shell(Protocol):
    """What the words of a script depend on. Only the commands before them can say."""

    directory: str

    def variable(self, name: str) -> str | None: ...

    def add(self, command: SimpleCommand) -> Output: ...


class Parser:
    def __init__(self, text: str, shell: Shell) -> None:
        self._text, self._shell, self._at = text, shell, 0
        self._next_line = 0
        """Where the script goes on after the here-documents of this line, or 0 if it has none."""

    def script(self, *, nested: bool = False) -> Output:
        """Hand each command to the shell, up to the end or, if `nested`, the closing bracket."""
        command, output, directory = SimpleCommand(), Output(), self._shell.directory
        while self._skip_gap():
            operator = _OPERATOR.match(self._text, self._at)
            if not operator:
                self._add_word(command)
                continue
            self._at, sign = operator.end(), operator[0]
            if operator["redirect"]:
                self._redirect(sign.lstrip("0123456789"), command)
                continue
            if sign == "\n":
                self._at, self._next_line = max(self._at, self._next_line), 0
                if not command.words and not command.writes:
                    continue  # a pipe may end a line
            output = self._shell.add(command) if command.words or command.writes else output
            if sign == "(":
                output = self.script(nested=True)
            piped = sign in ("|", "|&")
            command = SimpleCommand(stdin=output.text, fed_by=[*output.programs]) if piped else SimpleCommand()
            if sign == ")" and nested:
                break
        output = self._shell.add(command) if command.words or command.writes else output
        self._shell.directory = directory if nested else self._shell.directory
        return output

    def _skip_gap(self) -> bool:
        gap = _GAP.match(self._text, self._at)
        self._at = gap.end() if gap else self._at
        return self._at < len(self._text)

    def _add_word(self, command: SimpleCommand) -> None:
        start, word = self._at, self._word(command)
        command.words += word.split() if _BARE_EXPANSION.fullmatch(self._text, start, self._at) else [word]

    def _redirect(self, sign: str, command: SimpleCommand) -> None:
        self._skip_gap()
        start, target = self._at, self._word(command)
        if sign == "<<<":
            command.stdin = target
        elif sign.startswith("<<"):
            body = self._here_document(target)
            expands = self._text[start : self._at] == target
            command.stdin = Parser(body, self._shell)._quoted(command, closer="") if expands else body
        elif ">" in sign and not (sign == ">&" and target.isdecimal()):
            command.writes.append(target)

    def _here_document(self, delimiter: str) -> str:
        line = None if self._next_line else _REST_OF_LINE.match(self._text, self._at)
        start = line.end() if line else self._next_line
        end = re.compile(rf"^[ \t]*{re.escape(delimiter)}(?=\r?$|\))", re.MULTILINE).search(self._text, start)
        self._next_line = end.end() if end else len(self._text)
        return self._text[start : end.start() if end else None]

    def _word(self, command: SimpleCommand) -> str:
        parts = []
        while part := _UNQUOTED.match(self._text, self._at):
            if escaped := _ESCAPED_QUOTES.match(self._text, self._at):
                self._at = escaped.end()
                parts.append(escaped[1].replace("\\n", "\n").replace("\\'", "'"))
                continue
            self._at = part.end()
            parts.append(self._quoted(command, closer='"') if part["double"] else self._value(part, command))
        return "".join(parts)

    def _quoted(self, command: SimpleCommand, closer: str) -> str:
        parts = []
        while part := _QUOTED.match(self._text, self._at):
            self._at = part.end()
            if part[0] == closer:
                break
            parts.append(self._value(part, command))
        return "".join(parts)

    def _value(self, part: re.Match[str], command: SimpleCommand) -> str:
        match part.lastgroup:
            case "single":
                return part["single"]
            case "escaped":
                return part["escaped"].strip("\n")
            case "name" | "braced" | "default":
                name = part["name"] or part["braced"]
                if (value := self._shell.variable(name)) is not None:
                    return value
                return (part["default"] or f"${name}").strip('"')
            case "script" | "process":
                output = self.script(nested=True)
            case "backquoted":
                output = Parser(part["backquoted"], self._shell).script(nested=True)
            case _:
                return part[0]
        command.fed_by += output.programs
        return output.text.strip() or "$(…)"
