"""How tools, calls and results are written for a model whose server cannot take them. The tags are the commonest."""

SENTENCES: dict[str, str] = {
    "emulation.system": (
        "You can call these tools:\n"
        "<tools>\n{tools}\n</tools>\n\n"
        "To call a tool, write its name and arguments as JSON between tags, one pair of tags for each call:\n"
        '<tool_call>\n{"name": "tool_name", "arguments": {"field": "value"}}\n</tool_call>\n'
        "Then stop: the next message will say what each call returned. Never write a result yourself. "
        "If no tool fits, or you have what you need, answer in plain words."
    ),
    "emulation.required": "Your reply must be a tool call.",
    "emulation.one-call": "Make at most one call in a reply.",
    "emulation.call": '<tool_call>\n{"name": "{name}", "arguments": {arguments}}\n</tool_call>',
    "emulation.between-calls": "\n",
    "emulation.calls": "{calls}",
    # Given results in tags, a small model answers in those tags and makes no further call.
    "emulation.result": "{name} returned: {result}",
    "emulation.failure": "Error: {result}",
}
