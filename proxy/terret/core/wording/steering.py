"""What is said of a draft that strays from a policy's steering."""

SENTENCES: dict[str, str] = {
    "steering.tool": "{tool} cannot be used at this step. Use: {allowed}.",
    "steering.call": "This step needs a call. Use: {allowed}.",
    "steering.value": "`{field}` cannot be {given} at this step. It must be one of: {allowed}.",
    "steering.pattern": "`{field}` cannot be {given} at this step. It must match the pattern {pattern}",
    "steering.missing": "`{field}` is needed at this step.",
}
