"""Finding secrets by their own shape: vendors' keys, bearer tokens, private keys and credentials in URLs.

The patterns read JSON's own bytes, where a string may hold more JSON, escaped again. None takes a quote or half an
escape, so JSON stays JSON. A pattern is tried only where a long run of key characters or a telltale word stands.
"""

import re
import string
from collections.abc import Iterator

from terret.core.media import SLICE

_KEY_CHARACTERS = string.ascii_letters + string.digits + "_-"
_SHAPE = bytes(ord("k") if chr(byte) in _KEY_CHARACTERS else ord(" ") for byte in range(256))
_RUN = b"k" * 20

# A run may begin with the end of an escape: JSON's, a URL's, or a terminal's colour code.
_KEY = re.compile(
    rb"""(?: (?<![\w\\-]) | (?<=\\)[nrtbf] | (?<=\\)u[0-9a-fA-F]{4} | (?<=%)[0-9a-fA-F]{2} | (?<=[\[;])[0-9]*[mK] ) (
        (?: sk- | xai- | pplx- | nvapi- | csk- | tvly- | glpat- | xox[abeprs]- | xapp- | pypi-AgE | GOCSPX- ) [\w-]{16,}
      | (?: gh[opusr] | [sr]k_live | [sr]k_test | whsec | gsk | hf | r8 | npm | dop_v1 | shpat ) _ [A-Za-z0-9]{20,}
      | github_pat_ \w{20,}
      | (?: AKIA | ASIA ) [A-Z0-9]{16} \b
      | AIza [\w-]{30,}
      | eyJ [\w-]{10,}+ \. eyJ [\w-]++ \. [\w-]*
    )""",
    re.VERBOSE,
)
_AFTER_WORDS = {
    word: re.compile(re.escape(word) + rest)
    for word, rest in {
        b"earer ": rb"((?:[\w.~+/=-]|\\++/){16,}+)",
        b"-----BEGIN ": rb"""[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?=.{0,200}?[A-Za-z0-9+/]{40})"""
        rb"""((?:[^"\\-]++|\\++[nrtu/]|-(?!-))++)""",
    }.items()
}
_SLASHES = re.compile(rb":\\{0,8}/\\{0,8}/")
_URL = re.compile(rb"""(?:[^\s"\\:]++|:(?!\\*+/\\*+/)|\\++(?:u0026|/))*+""")
_PASSWORD = re.compile(rb"""[^\s"\\/:@]{0,100}:([^\s"\\/]{1,200})@""")
_IN_QUERY = re.compile(
    rb"""(?: [?&\#;] | u0026 ) (?: x-amz- | x-goog- )?
        (?: (?:api[_-]?)?key | (?:(?:access|auth|id|private|refresh|security)[_-])?token | (?:client_)?secret
          | password | sig | signature ) = ((?:[^&\#\\'<>)]|\\++/){8,})""",
    re.VERBOSE | re.IGNORECASE,
)


def shaped_secrets(document: bytes, offset: int) -> Iterator[tuple[int, int]]:
    """The spans of the secrets that begin in the slice at this offset."""
    window = document[offset : offset + SLICE + len(_RUN)]
    shape = window.translate(_SHAPE) + b" "
    at = shape.find(_RUN)
    while at >= 0:
        if found := _KEY.match(document, offset + at):
            yield found.span(1)
        at = shape.find(_RUN, shape.find(b" ", at))
    for word, pattern in _AFTER_WORDS.items():
        at = window.find(word)
        while at >= 0:
            if found := pattern.match(document, offset + at):
                yield found.span(1)
            at = window.find(word, at + 1)
    for slashes in _SLASHES.finditer(window) if b"/" in window else ():
        if found := _PASSWORD.match(document, offset + slashes.end()):
            yield found.span(1)
        if url := _URL.match(document, offset + slashes.end()):
            yield from (found.span(1) for found in _IN_QUERY.finditer(document, *url.span()))
