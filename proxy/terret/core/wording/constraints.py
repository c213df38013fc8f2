"""What a model is told when its reply is held to one call, written as JSON."""

SENTENCES: dict[str, str] = {
    "constraint.system": (
        "You can call these tools:\n"
        "{tools}\n\n"
        'Each of your turns is one call, as JSON: {"name": "tool_name", "arguments": {"field": "value"}}\n'
        "The next message will say what the call returned. When a call fails, correct it and call again."
    ),
    "constraint.call": '{"name": "{name}", "arguments": {arguments}}',
    "constraint.reply-tool": "Answer the user in words, when no other tool does exactly what is asked.",
    "constraint.retry": (
        'Write one call, as JSON: {"name": "tool_name", "arguments": {"field": "value"}}\n'
        'To answer in words instead, write: {"name": "{reply}", "arguments": {"text": "your words"}}'
    ),
    "constraint.retry-call": 'Write one call, as JSON: {"name": "tool_name", "arguments": {"field": "value"}}',
}
