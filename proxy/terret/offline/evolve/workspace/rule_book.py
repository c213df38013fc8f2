"""A document of rules in prose, cut into numbered sentences, and which of them a draft's guards quote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from terret.core.errors import UserError
from terret.offline.evolve.proposals import Proposal, UnenforcedRule

MAX_BYTES = 1_000_000

_LEAD = r"[ \t]*(?:#+|[-*+•>]|\d+[.)]|\|)[ \t]"
_BLOCK = re.compile(rf"^({_LEAD}|[ \t]*)(.*(?:\n(?!{_LEAD}|[ \t]*$)(?<![.!?:]\n).*)*)", re.MULTILINE)
"""A heading, an item of a list or a paragraph, with the lines that it was wrapped into."""
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+(?![a-z])|(?<=[。！？])")
_REASON = re.compile(r"^\W*(\d[\d, -]*?)\]?\s*:\s*(\S.*)", re.MULTILINE)


@dataclass(frozen=True)
class RuleBook:
    text: str

    @classmethod
    def read(cls, path: Path) -> "RuleBook":
        try:
            if path.stat().st_size > MAX_BYTES:
                raise UserError(f"{path} is larger than 1 MB. Split the rule book.")
            text = path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        except OSError as error:
            raise UserError(f"{path} cannot be read ({error.strerror}).") from None
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise UserError(f"{path} is not UTF-8 text. Save the rule book as plain text or Markdown, in UTF-8.")
        if not (book := cls(text)).sentences:
            raise UserError(f"{path} is empty: it holds no sentence.")
        return book

    @cached_property
    def sentences(self) -> list[str]:
        return [sentence for _, some in self._blocks() for sentence in some]

    def numbered(self) -> str:
        """The document, with its number before each sentence."""
        numbers = iter(range(1, len(self.sentences) + 1))
        lines = (lead + " ".join(f"[{next(numbers)}] {each}" for each in some) for lead, some in self._blocks())
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

    def quoted_in(self, text: str) -> list[str]:
        """The sentences that it holds whole, whatever their case and punctuation."""
        said = _words(text)
        return [sentence for sentence in self.sentences if _words(sentence) in said]

    def unenforced(self, proposals: Sequence[Proposal], reasons: str) -> Iterator[UnenforcedRule]:
        """The sentences that no accepted guard quotes. `reasons` has lines such as `3, 7-9: No call shows it.`"""
        given: dict[int, str] = {}
        for listed, reason in _REASON.findall(reasons):
            for first, last in re.findall(r"(\d{1,6})(?: ?- ?(\d{1,6}))?", listed):
                given |= dict.fromkeys(range(int(first), min(int(last or first), len(self.sentences)) + 1), reason)
        enforced = {quote for each in proposals if each.verdict != "rejected" for quote in each.edit.quotes}
        lost = {quote: f"Its guard was rejected. {each.reason}" for each in proposals for quote in each.edit.quotes}
        for number, sentence in enumerate(self.sentences, 1):
            if sentence not in enforced:
                yield UnenforcedRule(number, sentence, lost.get(sentence) or given.get(number, "").strip())

    def _blocks(self) -> Iterator[tuple[str, list[str]]]:
        """What stands before each block's sentences, and those. A heading has none."""
        for line in re.split(r"(?m)^([ \t]*#+[ \t].*)\n?", self.text):
            for lead, body in _BLOCK.findall(line):
                some = [each for each in _SENTENCE_END.split(" ".join(body.split())) if _words(each).strip()]
                yield (lead, some) if some and "#" not in lead else (lead + body, [])


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[0-9a-zà-ÿ]+|\w", text.casefold().replace("_", " "))) + " "
