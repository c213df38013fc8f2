"""SmolLM2-1.7B-Instruct as its model card says to use it. The folder is also a policy folder for `terret serve`."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from terret.core.jsontext import JsonObject

FOLDER = Path(__file__).parent
PROMPT = yaml.safe_load((FOLDER / "smollm2.yaml").read_text())["wording"]["emulation.system"]


def system_message(tools: list[JsonObject]) -> JsonObject:
    return {"role": "system", "content": PROMPT.replace("{tools}", json.dumps(tools))}


def parse(text: str) -> list[tuple[str, Any]]:
    """The card's parser: the JSON list in the first pair of tags. Where it would raise, there is no call."""
    found = re.search(r"<tool_call>(.*?)</tool_call>", text, re.DOTALL)
    try:
        return [(call["name"], call["arguments"]) for call in json.loads(found[1])] if found else []
    except (KeyError, TypeError, ValueError):
        return []
