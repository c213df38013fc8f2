"""The commands that a shell script would run, each in one spelling, so that a guard need not list the others."""

import posixpath
import re
import shlex
from itertools import takewhile
from typing import Any

from terret.core.jsontext import JsonObject
from terret.policy.parsers.shell_syntax import Output, Parser, SimpleCommand

MAX_COMMANDS = 5000
_LONGEST_VALUE = 4096
_MOST_ALTERNATIVES = 256
_HOME = "/home/~"
"""Stands for the home folder while a path is worked out, so that `~/..` comes to `/home`."""

_KEYWORDS = frozenset({"!", "{", "}", "if", "then", "elif", "else", "while", "until", "do"})
_DECLARATIONS = frozenset({"export", "local", "readonly", "declare"})
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su"})
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "timeout": "-s -k --signal --kill-after",
    "time": "-f -o",
    "stdbuf": "-i -o -e",
    "exec": "-a",
    "xargs": "-I -n -P -L -d -a -s -E",
    "watch": "-n --interval",
    "ssh": "-p -i -l -o -F -J -L -R -D -b -c -E -S",
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "npx", "eval", "function"), ""),
}
"""Programs that run the rest of their arguments, with their options that take a value."""
_GIT_OPTIONS = "-C -c --git-dir --work-tree --namespace"
_FIND_OPTIONS = re.compile(r" -(?:(?:min|max)depth \d+|type [fd]|i?name \*|depth|xdev|mount|print0?)(?= |$)")
"""Those that leave `find` with more or less everything."""

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_BRACES = re.compile(r"\{([^{}\s,]*+(?:,[^{}\s,]*+)++)\}")
_SHORT_FLAGS = re.compile(r"-[A-Za-z0-9]+")


def commands_in(script: str | list[Any], directory: str = "") -> list[JsonObject]:
    """`script` may be the words of one command. Raises `ValueError` past `MAX_COMMANDS`."""
    shell = _Shell(directory or ".")
    # A list of one entry is often a whole script, and a tool that joins the words would run its operators.
    if isinstance(script, list):
        plain = len(script) == 1
        script = " ".join(w if plain or w in ("&&", "||", ";", "|") else shlex.quote(w) for w in map(str, script))
    Parser(script, shell).script()
    return shell.commands


class _Shell:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.commands: list[JsonObject] = []
        self._variables = {"HOME": "~"}

    def variable(self, name: str) -> str | None:
        return self.directory if name == "PWD" else self._variables.get(name)

    def add(self, command: SimpleCommand) -> Output:
        words = command.words
        start = next((at for at, w in enumerate(words) if w not in _KEYWORDS and not _ASSIGNMENT.match(w)), len(words))
        if start == len(words) or words[start] in _DECLARATIONS:
            found = filter(None, map(_ASSIGNMENT.match, words))
            self._variables.update((each[1], each[2][:_LONGEST_VALUE]) for each in found)
        first, *rest = [each for word in words[start:] for each in _expanded(word)] or [""]
        program = posixpath.basename(first).lower()
        args = _after_options(rest, _GIT_OPTIONS) if program == "git" else rest
        self._record(program, args, command)
        output = self._follow(program, args, command)
        return Output(output, tuple(dict.fromkeys((*command.fed_by, program))))

    def _record(self, program: str, args: list[str], command: SimpleCommand) -> None:
        if len(self.commands) >= MAX_COMMANDS:
            raise ValueError
        options = list(takewhile(lambda arg: arg != "--", args))
        operands = [arg for arg in options if not arg.startswith("-")] + args[len(options) + 1 :]
        self.commands.append(
            {
                "program": program,
                "args": args,
                "flags": [flag for arg in options for flag in _flags(arg)],
                "operands": operands,
                "paths": [self._path(operand) for operand in operands if operand],
                "writes": [self._path(target) for target in command.writes],
                "stdin": command.stdin,
                "fed_by": command.fed_by,
            }
        )

    def _follow(self, program: str, args: list[str], command: SimpleCommand) -> str:
        """Take in what the command changes or runs in turn, and give what it prints if that is plain to see."""
        operands = self.commands[-1]["operands"]
        if program in ("cd", "pushd"):
            self.directory = self._path(operands[0] if operands else "$OLDPWD" if args else "~")[:_LONGEST_VALUE]
        elif program == "for" and args[1:2] == ["in"]:
            # It stands for each of its values, as braces would. They need a comma, so the first comes twice.
            self._variables[args[0]] = f"{{{','.join(args[2:3] + args[2:])}}}"[:_LONGEST_VALUE]
        elif program in _SHELLS:
            at = next((at for at, arg in enumerate(args) if {"-c", "--command"} & set(_flags(arg))), None)
            given = [command.stdin] if at is None else _after_options(args[at + 1 :], "")
            Parser("".join(given[:1]), self).script(nested=True)
        elif program in _WRAPPERS:
            return self._unwrap(program, args, command)
        elif program == "find":
            return self._find(args)
        elif program in ("echo", "printf", "which", "realpath"):
            return " ".join(_after_options(args, "")).replace("\\n", "\n")
        elif program == "ls":
            return " ".join(f"{operand}/*" for operand in operands or ["."])
        elif program == "pwd" or "--show-toplevel" in args:
            return self.directory
        return command.stdin if program in ("cat", "tee") else ""

    def _unwrap(self, program: str, args: list[str], command: SimpleCommand) -> str:
        # The first operand of these is a duration, a host and a name.
        words = _after_options(args, _WRAPPERS[program])[program in ("timeout", "ssh", "function") :]
        if program in ("eval", "ssh", "watch") or (program == "env" and "-S" in args[:1]):
            return Parser(" ".join(words) or command.stdin, self).script(nested=True).text
        if program == "xargs":
            words = [word for word in words if word != "{}"] + (command.stdin.split() or ["$(…)"])
        return self.add(SimpleCommand(words, stdin=command.stdin, fed_by=command.fed_by)).text if words else ""

    def _find(self, args: list[str]) -> str:
        args = args[1:] if args[:1] in (["-H"], ["-L"], ["-P"]) else args
        starts = list(takewhile(lambda arg: not arg.startswith(("-", "(", "!")), args))
        tests = list(takewhile(lambda arg: arg not in ("-delete", "-exec", "-execdir"), args[len(starts) :]))
        narrowed = _FIND_OPTIONS.sub("", "".join(f" {test}" for test in tests))
        found = ["$(…)"] if narrowed else [f"{start}/*" for start in starts or ["."]]
        if action := args[len(starts) + len(tests) :]:
            run = ["rm", "-r", "{}"] if action[0] == "-delete" else takewhile(lambda a: a not in (";", "+"), action[1:])
            self.add(SimpleCommand([word for arg in run for word in (found if arg == "{}" else [arg])]))
        return " ".join(found)

    def _path(self, word: str) -> str:
        """From the folder that the script began in, which is `.`, unless it begins with `/`, `~` or a variable."""
        path = word if word.startswith(("~", "$")) else posixpath.join(self.directory, word)
        if path.startswith("~"):
            user, _, below = path[1:].partition("/")
            path = f"/home/{user or '~'}/{below}"
        path = posixpath.normpath(re.sub("^/+", "/", path))
        if path.startswith("~"):
            return f"./{path}"  # a file of that name
        return "~" + path.removeprefix(_HOME) if path.startswith(_HOME) else path


def _after_options(args: list[str], with_value: str) -> list[str]:
    at, valued = 0, with_value.split()
    while at < len(args) and args[at].startswith("-"):
        at += 2 if args[at] in valued or (_SHORT_FLAGS.fullmatch(args[at]) and f"-{args[at][-1]}" in valued) else 1
    return args[at:]


def _flags(arg: str) -> list[str]:
    if _SHORT_FLAGS.fullmatch(arg):
        return [f"-{letter}" for letter in arg[1:]]
    return [arg.partition("=")[0]] if arg.startswith("--") else []


def _expanded(word: str) -> list[str]:
    """`/{etc,usr}` is two words. A word with a space in it was quoted, so its braces are text."""
    words = [word]
    if "{" not in word or " " in word or len(word) > _LONGEST_VALUE:
        return words
    while len(words) <= _MOST_ALTERNATIVES:
        found = next(((at, braces) for at, each in enumerate(words) if (braces := _BRACES.search(each))), None)
        if found is None:
            break
        at, braces = found
        before, after = words[at][: braces.start()], words[at][braces.end() :]
        words[at : at + 1] = [before + choice + after for choice in dict.fromkeys(braces[1].split(","))]
    return words
