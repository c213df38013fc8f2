"""What stands in for the parts of a history that a server demands and the client did not send."""

SENTENCES: dict[str, str] = {
    "healing.no-result": "No result was recorded for this call. It may or may not have run.",
    "healing.stray-result": "The result of an earlier tool call:",
    "healing.no-reply": "(no reply)",
    "healing.no-request": "(The conversation begins.)",
    "healing.schema": "It must also fit this JSON Schema: {schema}",
    "healing.shortened": (
        "[This result was too long, so {omitted} of its {total} characters are left out here. "
        "To see them, ask the tool for a smaller part.]"
    ),
    "healing.text-input": "The tool's whole input, as plain text.",
    "healing.grammar": "The tool's whole input, as plain text that follows this grammar:\n{grammar}",
}
