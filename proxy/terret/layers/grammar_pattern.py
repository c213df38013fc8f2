r"""Turns a policy's RE2 pattern into one that a model server's grammar takes.

llama.cpp wants `^` and `$` around the whole, knows no flags and no `\d`, and matches the pattern against the JSON text
between the quotes. There a `.` would let a bare quote end the string. So every character set is spelt out, with the
JSON escapes of its members. The result may allow a little more than the pattern does, which validation then catches.
"""

import re
from functools import lru_cache
from itertools import groupby

from terret.policy.patterns import Pattern, SourceError

_TOKEN = re.compile(
    r"""(?P<flags>\(\?[is]+\))
    | (?P<open>\(\?[is]*: | \(\?P?<\w+> | \((?!\?))
    | (?P<close>\)) | (?P<bar>\|)
    | (?P<repeat>[*+?] | \{(?:0|[1-9][0-9]{0,7})(?:,(?:0|[1-9][0-9]{0,7})?)?\})\??  # to RE2, any other braces are text
    | (?P<start>\^ | \\A) | (?P<end>\$ | \\z) | (?P<boundary>\\b)
    | (?P<unknown>\( | \\[BCQE0-9])
    | (?P<set>\[\^?\]?(?:\[:\^?\w+:\] | \\. | [^\]\\])*\] | \\[pPx]\{\^?\w+\} | \\[pP]\w | \\x\w\w | \\. | .)""",
    re.VERBOSE | re.DOTALL,
)
_BEYOND_ASCII = re.compile(r"\A\.\Z|\A\[\^|\[:\^|\\[DSWpP]|\\x[{89a-fA-F]|[^\x00-\x7f]")
_ASCII = "".join(map(chr, range(128)))
_UNESCAPED = frozenset(_ASCII[0x20:0x7F]) - {'"', "\\"}
_ESCAPES = {'"': '"', "\\": "\\", "\n": "n", "\r": "r", "\t": "t"}
_LONGEST = 20_000


class _UnsupportedError(Exception):
    pass


@lru_cache(maxsize=256)
def grammar_pattern(source: str) -> str | None:
    """None if it is left to validation.

    That includes a pattern that may begin anywhere: it would not guide the model, only keep it from ending its string.
    """
    try:
        alternatives = [_alternative(tokens) for tokens in _top_level(source)]
    except (_UnsupportedError, SourceError):
        return None
    whole = f"^({'|'.join(alternatives)})$"
    return whole if len(whole) <= _LONGEST else None


def _top_level(source: str) -> list[list[tuple[str, str]]]:
    """The pattern's outermost alternatives. Each token is its kind, with its text as the grammar is to have it."""
    alternatives: list[list[tuple[str, str]]] = [[]]
    flags = [""]  # of each open group
    for found in _TOKEN.finditer(source):
        kind = found.lastgroup or ""
        text = found[kind]
        if kind == "unknown" or (kind == "boundary" and source.startswith(("*", "+", "?", "{"), found.end())):
            raise _UnsupportedError
        if kind == "flags":
            flags[-1] += text[2:-1]
        elif kind == "bar" and len(flags) == 1:
            alternatives.append([])
        elif kind != "boundary":
            if kind == "open":
                flags.append(flags[-1] + (text[2:-1] if text.endswith(":") else ""))
            elif kind == "close":
                flags.pop()
            written = _character(text, flags[-1]) if kind == "set" else "(" if kind == "open" else text
            alternatives[-1].append((kind, written))
    return alternatives


def _alternative(tokens: list[tuple[str, str]]) -> str:
    if not tokens or tokens[0][0] != "start":
        raise _UnsupportedError
    inner = tokens[1:-1] if tokens[-1][0] == "end" else [*tokens[1:], ("set", _character(".", "s") + "*")]
    if not inner or inner[0][0] == "repeat" or any(kind in ("start", "end") for kind, _ in inner):
        raise _UnsupportedError
    return "".join(text for _, text in inner)


@lru_cache(maxsize=1024)
def _character(atom: str, flags: str) -> str:
    """What matches one character of the set, as JSON writes it. RE2 itself says which those are."""
    if len(atom) == 1 and not atom.isascii():
        if not atom.isprintable():
            raise _UnsupportedError
        cases = (atom, atom.lower(), atom.upper()) if "i" in flags else (atom,)
        return f"[{''.join(dict.fromkeys(case for case in cases if len(case) == 1))}]"
    members = {str(each) for each in Pattern(f"(?{flags}:{atom})").captures(_ASCII)}
    plain = members & _UNESCAPED
    options = []
    if _BEYOND_ASCII.search(atom):
        options.append(f"[^{_ranges(set(_ASCII) - plain)}]")
    elif plain:
        # llama.cpp would repeat a whole run of text that ends in an escape, so only letters and digits stand bare.
        options.append(atom if plain == {atom} and atom.isalnum() else f"[{_ranges(plain)}]")
    if escaped := {letter for member, letter in _ESCAPES.items() if member in members}:
        options.append(rf"[\x5C][{_ranges(escaped)}]")
        return f"({'|'.join(options)})"
    if not options:
        raise _UnsupportedError
    return options[0]


def _ranges(characters: set[str]) -> str:
    codes = sorted(map(ord, characters))
    runs = ([code for _, code in run] for _, run in groupby(enumerate(codes), lambda each: each[1] - each[0]))
    return "".join(_spelt(run[0]) if len(run) == 1 else f"{_spelt(run[0])}-{_spelt(run[-1])}" for run in runs)


def _spelt(code: int) -> str:
    return chr(code) if chr(code).isalnum() else f"\\x{code:02X}"
