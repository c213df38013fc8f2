"""What a person wrote in a user message, without what their client put around it."""

import re

_CLIENT_TAGS = (
    "system[-_]reminder|system[-_]message|environment[-_](?:context|details|info)|env|user_instructions|instructions"
    "|permissions instructions|user_info|workspace_info|rules|project_layout|additional_data|attached_files"
    "|git_status|ide_opened_file|ide_selection|editorContext|reminderInstructions|available[-_]skills|skill"
    "|available-deferred-tools|local-command-stdout|local-command-caveat|turn_aborted|repo_map|file_content"
    "|system_information|session_context"
)
_OPENING = re.compile(rf"<({_CLIENT_TAGS})(?: [^<>\n]{{0,200}})?>", re.IGNORECASE)
_TASK = re.compile(r"<(user_query|userRequest|user_message|task|pr_description)>")
# A message that opens like this is a file of standing instructions or a summary, not a task.
_PREAMBLE = re.compile(
    r"\s*(?:# AGENTS\.md instructions|Contents of \S+\.md|Instructions from: |This is the Gemini CLI\."
    r"|Here are summaries of some files)"
)
_PREAMBLE_END = "</INSTRUCTIONS>"
_MANUALS = ("\nYou can execute bash commands and edit files",)
"""What follows these is the same for every task."""


def own_words(text: str) -> str:
    if _PREAMBLE.match(text):
        text = text.partition(_PREAMBLE_END)[2]
    for manual in _MANUALS:
        text = text.partition(manual)[0]
    if "<" not in text:
        return text.strip()
    text = _without_blocks(text)
    if (task := _TASK.search(text)) and (end := text.find(f"</{task[1]}>", task.end())) >= 0:
        text = text[task.end() : end]
    return text.strip()


def _without_blocks(text: str) -> str:
    kept: list[str] = []
    unclosed: set[str] = set()
    start = at = 0
    while (opening := _OPENING.search(text, at)) and len(unclosed) < 10:
        at, closing = opening.end(), f"</{opening[1]}>"
        if closing not in unclosed and (end := text.find(closing, at)) >= 0:
            kept.append(text[start : opening.start()])
            start = at = end + len(closing)
        else:
            unclosed.add(closing)
    return "\n".join([*kept, text[start:]])
