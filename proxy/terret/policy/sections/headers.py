"""The `headers` section of a policy: the request headers that its guards may read.

A header reaches a guard as the answer to a consult. So it is recorded with the turn, a replay agrees, and nothing that
shapes the prompt can read it.
"""

import re
from collections.abc import Iterable, Mapping

from terret.core.consults import Consulted, Question, consult
from terret.core.jsontext import dumps_text, loads
from terret.policy.cel.values import UnknownError
from terret.policy.patterns import Compiled, SourceError

_FUNCTION = "request.header"
"""No plug-in can have a name with a dot."""
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,99}")
_CREDENTIAL = re.compile(
    r"auth(?!or\b)|key|token|secret|cookie|passw|passphrase|pwd|credential|signature|jwt|bearer|session|assertion"
    r"|oidc|csrf|xsrf|hmac|\botp\b"
)


class HeaderName(Compiled):
    def __init__(self, source: str) -> None:
        super().__init__(source.lower())
        if not _NAME.fullmatch(self.source):
            raise SourceError(f"`{source}` is not a header's name.", "Name each header in full, such as x-user-role.")
        if _CREDENTIAL.search(self.source):
            fix = "What a guard reads is stored. Send it under another name, or tell callers apart by `client`."
            raise SourceError(f"`{source}` may hold a credential, so no guard may read it.", fix)


def header_answers(names: Iterable[str], headers: Mapping[str, str]) -> dict[Question, Consulted]:
    """One that is sent twice has its values joined, as HTTP does, so that a guard never sees only one of them."""
    answers = {}
    for name in names:
        values = [value for key, value in headers.items() if key.lower() == name]
        answers[_question(name)] = Consulted(_question(name), dumps_text(", ".join(values) if values else None))
    return answers


def answer_for_header(question: Question, headers: Mapping[str, str]) -> Consulted | None:
    """None if it asks for something else."""
    return header_answers(loads(question.arguments), headers)[question] if question.function == _FUNCTION else None


def read_headers(names: Iterable[HeaderName]) -> dict[str, str]:
    """Those that the request has."""
    answers = {name.source: consult(_question(name.source)) for name in names}
    if unknown := [name for name, answer in answers.items() if answer.error]:
        raise UnknownError(f"the header `{unknown[0]}` is not known")
    return {name: value for name, answer in answers.items() if (value := loads(answer.value)) is not None}


def _question(name: str) -> Question:
    return Question(_FUNCTION, dumps_text([name]))
