"""Finding secrets by their labels: `DB_PASSWORD=…`, `password: …`, `"access_token": "…"` and `--api-key …`.

Like `shapes`, this reads JSON's own bytes. A label must end in a telltale word, so `max_tokens` and
`password_file` are none. Code that only passes a secret along, such as `token = read(path)`, is left alone.
"""

import json
import re
from collections.abc import Iterator

from terret.core.media import SLICE

_FOREIGN = ("kennwort", "senha", "contraseña", "пароль", "Пароль", "密码", "パスワード", "비밀번호")
# Each as it stands, escaped, and escaped inside a string.
_FOREIGN_FORMS = sorted(
    {word.encode() for word in _FOREIGN}
    | {json.dumps(word)[1:-1].replace("\\", slashes).encode() for word in _FOREIGN for slashes in ("\\", "\\\\")}
)
_STEMS = (b"pass", b"pw", b"secret", b"token", b"key", b"auth", b"credential", b"cookie", *_FOREIGN_FORMS)
_ASCII_STEMS = [stem for stem in _STEMS if stem.isalpha()]
_LONGEST_LABEL, _LONGEST_VALUE, _SHORTEST_KEY = 64, 8192, 8
_JUDGED = 200  # a value is judged by its start, or a text full of labels would be read again for each

_COLOUR = rb"(?:\\++u001[bB]\[[0-9;]*+[mK])"
_GAP = rb"(?:[ ]|\\++t|%b){0,40}+" % _COLOUR
_QUOTE = rb"""(?:\\*+"|')"""
# From the telltale word to where the value begins.
_LEAD = re.compile(
    rb"""(?P<word> pass(?:w(?:or)?d|wort|phrase|code|e)? | pwd? | secret | token | key(?:_base)? | credentials?
            | auth(?:orization)? | cookie | %(foreign)b )
        %(colour)b{0,4}+ (?P<closed>%(quote)b)? (?: \] | ` | \*\* )?
        (?P<link> (?: ,[ ]? | \\++n ) (?:[ ]|\\++n){0,40}+ %(quote)b? value %(quote)b? :
          | %(gap)b (?: => | := | =(?!=) | :(?!:) | \xef\xbc\x9a | \\++uff1a )
          | > | [ ]is:?[ ] | [ ] )
        (?: \*\*(?=[ ]) )? %(gap)b (?: (?P<opened>%(quote)b) | ` )?"""
    % {
        b"foreign": b"|".join(map(re.escape, _FOREIGN_FORMS)),
        b"colour": _COLOUR,
        b"gap": _GAP,
        b"quote": _QUOTE,
    },
    re.VERBOSE | re.IGNORECASE,
)
_NAME_BACKWARDS = re.compile(rb"[\w.-]*")
_ESCAPE_END = re.compile(rb"(?<=\\)(?:u[0-9a-fA-F]{4}|[a-z])|(?<=[\[;])[0-9]*[mK](?=[A-Z-])|(?<=[\[;])[0-9]+m")

_KIND_OF_KEY = re.compile(rb"(?:api|secret|access|private|license) \Z", re.IGNORECASE)
_PASSWORD = re.compile(rb"(?:passw(?:or)?d|passwort|passphrase|passcode|[_.-]pass|pgpass|[a-z]_pwd?|^passe)$")
_KEY = re.compile(
    rb"""(?: secret | token | credentials? | authorization | cookie | (?:^|[_.-])auth | ^pwd
      | (?: api | secret | private | access | signing | encryption | master | auth | client | license | account
          | subscription | admin | app | service | session | terret | functions | role ) [_.-]? key (?:_base)? )$""",
    re.VERBOSE,
)
_NO_SECRET = re.compile(
    rb"(?:page|next|continuation|cursor|sync|cancellation|pad|eos|bos|unk|sep|cls|mask|stop|start|end|per)[_.-]?token$"
    rb"|(?:public|publishable|primary|foreign|partition|sort|cache|idempotency)_key$"
)

_ESCAPE = rb"\\++(?:/|u(?!001[bB])[0-9a-fA-F]{4})"
_BARE = re.compile(rb"""(?:[^\s"'\\]++|%b)++""" % _ESCAPE)
_LINE = re.compile(rb"""(?:[^\t\r\n"'\\]++|%b)++""" % _ESCAPE)
_COOKIE = re.compile(rb"[\w.-]{1,64}=")
_STRING_END = re.compile(rb'(?<!\\)(\\*+)["n]')
_SCHEME = re.compile(rb"(?:basic|bearer|token|bot|apikey|key) ", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    rb"""\$[({] | \$[A-Z_]+$ | \{\{ | \{\w*\}?$ | <[\w -]+>$ | %\(?\w*\)?s$ | [*.]+$ | \[redacted | `?https?:\\*/
      | [|>]-?$
      | (?i: str | string | bytes | int | bool | boolean | text | varchar | any | none | null | nil | undefined | true
          | false | yes | no | required | optional | (?:new|old)?_?pass(?:word|wd)? | pwd? ) $""",
    re.VERBOSE,
)
_CODE = re.compile(
    rb"[A-Za-z_][A-Za-z_.]*+(?:(?:64|32|256)[a-z_.]*+)?[(\[]|[\[({]|[&*$]?[A-Za-z_]++(?:\.[A-Za-z_]++)++$"
    rb"|~?\.{0,2}/[a-z]+/"
)
_IDENTIFIER = re.compile(rb"[A-Za-z_-]{1,31}")
_NEXT_FIELD = re.compile(rb"(?:[&;]|\\++u0026)[A-Za-z_-]{2,}=")
_LINE_END = re.compile(rb"""\\++[nr]|\\*+"|[&;][A-Za-z_-]{2,}=""")


def labelled_secrets(document: bytes, offset: int) -> Iterator[tuple[int, int]]:
    """The spans of the secrets whose label is in the slice at this offset."""
    window = document[offset : offset + SLICE + _LONGEST_LABEL]
    lowered = window.lower()
    for stem in _ASCII_STEMS if window.isascii() and b"\\u" not in window else _STEMS:
        at = lowered.find(stem)
        while at >= 0:
            if (lead := _LEAD.match(document, offset + at)) and (span := _secret_after(document, lead)):
                yield span
                at = span[1] - offset - 1
            at = lowered.find(stem, at + 1)


def _secret_after(document: bytes, lead: re.Match[bytes]) -> tuple[int, int] | None:
    label, link, start = _label(document, lead), lead["link"].strip(), lead.end()
    if not link and not _space_links(document, lead, label):
        return None
    name, variable = label.lower(), label.isupper() and link == b"="
    password = bool(_PASSWORD.search(name)) or lead["word"].lower() in _FOREIGN_FORMS
    if not (password or _KEY.search(name) or (variable and name.endswith(b"_key"))) or _NO_SECRET.search(name):
        return None
    if lead["opened"]:
        end = _quoted_end(document, lead)
    elif lead["closed"] and lead["closed"] != b"'" and link == b":":
        return None  # a JSON value that is no string
    elif name.endswith(b"cookie"):
        end = line.end() if _COOKIE.match(document, start) and (line := _LINE.match(document, start)) else start
    else:
        start = scheme.end() if (scheme := _SCHEME.match(document, start)) else start
        end = _bare_end(document, start, lead, variable or bool(scheme and name.endswith(b"authorization")), password)
    value = document[start:end]
    if not value or _PLACEHOLDER.match(value):
        return None
    if password or (variable and name.endswith((b"secret", b"token")) and not value.isdigit()):
        return start, end
    one_word = b" " not in _SCHEME.sub(b"", value, 1) or name.endswith(b"cookie")
    return (start, end) if len(value) >= _SHORTEST_KEY and one_word else None


def _space_links(document: bytes, lead: re.Match[bytes], label: bytes) -> bool:
    """A space alone leads to a value after a flag, in SQL's `PASSWORD '…'`, and in a Dockerfile's `ENV`."""
    in_dockerfile = document.endswith(b"ENV ", 0, lead.end("word") - len(label))
    return label.startswith(b"--") or (label == b"PASSWORD" and lead["opened"] == b"'") or in_dockerfile


def _label(document: bytes, lead: re.Match[bytes]) -> bytes:
    """The whole name that the telltale word ends."""
    before = document[max(0, lead.start() - _LONGEST_LABEL) : lead.start()]
    start = lead.start() - (name.end() if (name := _NAME_BACKWARDS.match(before[::-1])) else 0)
    if escape := _ESCAPE_END.match(document, start):
        start = min(escape.end(), lead.start())
    if lead["word"].lower() == b"key" and start == lead.start() and (kind := _KIND_OF_KEY.search(before)):
        return kind[0].strip() + b"_key"
    return document[start : lead.end("word")]


def _quoted_end(document: bytes, lead: re.Match[bytes]) -> int:
    start, quote = lead.end(), lead["opened"]
    # In `"Enter your password:", "next"` the quote ends a string.
    if quote != lead["closed"] and (quote == b'"' or document[start : start + 1] in b",:;)]} "):
        return start
    if quote != b"'":
        # Each level of escaping doubles the backslashes, so their count tells which string a quote belongs to.
        for found in _STRING_END.finditer(document, start, start + _LONGEST_VALUE):
            slashes = len(found[1]) % (2 * len(quote))
            if found[0].endswith(b"n"):
                if 0 < slashes < len(quote):
                    break
            elif slashes == len(quote) - 1:
                return found.end() - len(quote)
            elif slashes != 2 * len(quote) - 1:
                break
    return line.end() if (line := _LINE.match(document, start)) else start


def _bare_end(document: bytes, start: int, lead: re.Match[bytes], certain: bool, password: bool) -> int:
    """A value with no quotes may be a word of a sentence, or a name in a program, unless its label is `certain`."""
    if not (found := _BARE.match(document, start, start + _JUDGED)):
        return start
    link, value = lead["link"], found[0]
    if link == b">":
        value, closing, _ = value.partition(b"</")
        return start + len(value) if closing else start
    value = _NEXT_FIELD.split(value, 1)[0].rstrip(b",;.)]}`")
    if (value.startswith(b"-") and link == b" ") or _CODE.match(value) or _PLACEHOLDER.match(value):
        return start
    if _IDENTIFIER.fullmatch(value) and not certain:
        ends_line = _LINE_END.match(document, start + len(value))
        if not (password and (link == b" " or (ends_line and b"_" not in value and link in (b":", b"=")))):
            return start
    if len(value) > _JUDGED // 2 and (whole := _BARE.match(document, start)):
        return whole.end()
    return start + len(value)
