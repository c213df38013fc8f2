"""Edits as the text of policy and skill files."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

import yaml

from terret.core.jsontext import JsonObject, dumps_text
from terret.core.printable import printable
from terret.offline.evolve.proposals import Proposal, first_places


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    """Prose and expressions are folded, so that their quotes need no doubling."""
    prose = len(text) > 60 or "'" in text
    style = "|" if "\n" in text else ">" if prose else None if text[:1].isalpha() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def policy_text(sections: JsonObject) -> str:
    return as_yaml({"version": 1, **sections})


def skill_text(name: str, description: str, body: str, lookup: JsonObject) -> str:
    """`lookup` holds the keys that go under `terret:`."""
    return f"---\n{as_yaml({'name': name, 'description': description, 'terret': lookup})}---\n{body}\n"


def evidence_line(proposal: Proposal) -> str:
    found = proposal.evidence
    parts = [f"{found.failures} episode{'s' * (found.failures != 1)} of {found.tasks} task{'s' * (found.tasks != 1)}"]
    if found.basis in ("errors", "rewards"):
        parts.append(f"{found.held_out_tasks} of those tasks set aside")
    if found.basis in ("errors", "rewards") or found.false_alarms:
        parts.append(f"{found.false_alarms} false alarms")
    if found.p_value is not None:
        parts.append(f"corrected p = {found.p_value:.1g}")
    if found.gain is not None:
        parts.append(f"benchmark {found.gain:+.3g}")
    return ", ".join(parts)


def commented_policy(proposal: Proposal) -> str:
    """Its policy file, with its evidence in a comment at the top."""
    where = "; ".join(
        f"{place.episode}, turn {place.turn + 1}" for place in first_places(proposal.evidence.fires_at)[:3]
    )
    said = [
        proposal.edit.file or proposal.edit.summary,
        f"{proposal.verdict.capitalize()}: {proposal.reason} Evidence: {evidence_line(proposal)}.",
        f"It costs: {'; '.join(proposal.evidence.costs)}." * bool(proposal.evidence.costs),
        f"See {where}." * bool(where),
    ]
    comment = "".join(f"# {line}\n" for text in said for line in wrap(printable(text), 110, break_on_hyphens=False))
    return comment + (proposal.edit.text or policy_text(proposal.edit.policy))


def argument_expression(key: str) -> str:
    """The CEL that reads an argument of this name."""
    plain = key.isascii() and key.isidentifier() and key not in ("in", "true", "false", "null")
    return f"args.{key}" if plain else f"args[{dumps_text(key)}]"


def as_template(text: str) -> str:
    """Words from a transcript must not be read as an expression."""
    return text.replace("{{", "{{ '{{' }}")


def note_policy(tool: str, note: str, offered: Sequence[str] = ()) -> JsonObject:
    """A policy with a note on a tool or, with none, in the system prompt of agents that are `offered` these."""
    if tool:
        return {"match": {"tools": [tool]}, "contract": {"tools": {tool: {"note": note}}}}
    return {**({"match": {"tools": list(dict.fromkeys(offered))}} if offered else {}), "contract": {"system": note}}
