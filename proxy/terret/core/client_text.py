"""Tells what a person wrote in a user message from what their client wrote: reminders, instructions, complaints."""

import re
from functools import lru_cache

_REMINDER_TAGS = "system[-_]reminder|environment_details"
"""Clients add these to tool results too."""
_CLIENT_TAGS = (
    f"{_REMINDER_TAGS}|system[-_]message|environment[-_](?:context|info)|env|user_instructions|instructions"
    "|permissions instructions|user_info|workspace_info|rules|project_layout|additional_data|attached_files"
    "|git_status|ide_opened_file|ide_selection|editorContext|reminderInstructions|available[-_]skills|skill"
    "|available-deferred-tools|local-command-stdout|local-command-caveat|turn_aborted|repo_map|file_content"
    "|system_information|session_context"
)
_TASK = re.compile(r"<(user_query|userRequest|user_message|pr_description)>|\A<(task)>")
# A message that opens like this is a file of standing instructions or a summary, not a task.
_PREAMBLE = re.compile(
    r"\s*(?:# AGENTS\.md instructions|Contents of \S+\.md|Instructions from: |This is the Gemini CLI\."
    r"|Here are summaries of some files|This session is being continued)"
)
_PREAMBLE_END = "</INSTRUCTIONS>"
_MANUAL = "\nYou can execute bash commands and edit files"
"""What follows this is the same for every task."""
_MOST_REMINDERS = 16

SMOLAGENTS_RETRY = "\nNow let's retry: take care not to repeat previous errors!"
_REJECTION = re.compile(
    r"\s*(?:Tool call error:|Format error:|Please always provide EXACTLY ONE action"
    r"|Your previous response reached the output token limit|\[ERROR\] You did not use a tool)"
)
_CALL = r"(?:valid |executable |native )?(?:(?:tool|function)[ _-](?:call|use|invocation)s?|tools?)"
_A_CALL = rf"(?:an? |any |one of the |at least one )(?:available |provided )?{_CALL}"
# What clients put before the complaint: "[ERROR]", "Tool call error:", "<error>", "Validation feedback:".
_LABEL = r"\s*+(?:\[[\w ]{1,24}\]:?|<[\w-]{1,24}>|[\w ]{0,24}(?:error|feedback|warning|observation|reminder):)"
_COMPLAINTS = (
    # AgentBench, mini-swe-agent
    rf"no {_CALL} (?:(?:was|were|has been|have been) )?(?:called|found|used|made|detected|provided|received|invoked)\b",
    rf"no {_CALL} in (?:your|the) (?:\w+ )?(?:response|reply|output|message)",
    r"[^\n]{0,100}\bfound 0 actions\b",
    # Cline, Roo Code, OpenHands, SWE-agent
    r"(?:you|your (?:\w+ )?(?:response|reply|output|message)) "
    r"(?:(?:did|does|have|has) not|didn['’]t|haven['’]t|failed to) "
    rf"(?:use|call|make|made|include|contain|invoke)\w{{0,2}} {_A_CALL}(?:[.!]| in your | or a message)",
    r"please continue working on the task on whatever approach",
    # smolagents, LangChain
    r"error while parsing tool call from model output|invalid format: missing 'action",
    # pydantic-ai
    r"plain text responses are not permitted|please include your response in a tool call",
    # A bare demand, which names no tool and no task
    rf"(?:please |you must |(?:every|each|your) (?:response|reply) must )(?:always )?"
    rf"(?:use|call|make|include|contain|(?:respond|reply) with) {_A_CALL}(?:[.!]|\s*\Z| to (?:proceed|continue))",
    r"[你您]?(?:在?[上之][\w]{1,8}中)?(?:没有|未)(?:检测到|找到|使用|调用)(?:任何)?工具(?:调用)?[。！，]",
)
_DEMANDS_CALL = re.compile(rf"(?:{_LABEL}){{0,4}}\s*+(?:{'|'.join(_COMPLAINTS)})(?![^.!\n]*[?？])", re.IGNORECASE)


def is_rejection(text: str) -> bool:
    """The client could not use the model's reply, and says so in its place."""
    return _REJECTION.match(text) is not None or (text.startswith("Error:") and SMOLAGENTS_RETRY in text)


def demands_call(text: str) -> bool:
    """The message opens by complaining that a reply held no call. A person who only mentions that does not open so."""
    return _DEMANDS_CALL.match(text[:400]) is not None


def split_message(text: str, client_tags: tuple[str, ...] = ()) -> tuple[str, str]:
    """What the person said, and what the client injected."""
    said, injected = text, list[str]()
    if "<" in said:
        said, injected = split_blocks(said, _tags(_CLIENT_TAGS, client_tags))
    if _PREAMBLE.match(text) or (said is not text and _PREAMBLE.match(said)):
        preamble, _, rest = text.partition(_PREAMBLE_END)
        said, injected = split_blocks(rest, _tags(_CLIENT_TAGS, client_tags))
        injected.append(preamble)
    said, _, manual = said.strip().partition(_MANUAL)
    task = _TASK.search(said) if "<" in said else None
    if task and (end := said.find(f"</{task[1] or task[2]}>", task.end())) >= 0:
        injected += said[: task.start()], said[end:]
        said = said[task.end() : end]
    return said.strip(), "\n".join(filter(None, [*injected, manual]))


def split_blocks(text: str, tags: re.Pattern[str]) -> tuple[str, list[str]]:
    """The text outside these tags, and the blocks inside them. The pattern's groups are a slash and a tag's name."""
    found = [(tag, tag[2].lower()) for tag in tags.finditer(text)]
    last_closing = {name: tag.start() for tag, name in found if tag[1]}
    outside: list[str] = []
    blocks: list[str] = []
    start, current, is_open = 0, "", False
    for tag, name in found:
        if tag[1]:
            # A block may quote a file that holds its closing tag, so a second closing tag extends it.
            if name == current:
                blocks.append(text[start : tag.end()])
                start, is_open = tag.end(), False
        elif not is_open and (last_closing.get(name, -1) > tag.start() or text[tag.start() - 1 : tag.start()] in "\n"):
            outside.append(text[start : tag.start()])
            start, current, is_open = tag.start(), name, True
    (blocks if is_open else outside).append(text[start:])
    return "\n".join(outside), blocks


def without_reminders(text: str, client_tags: tuple[str, ...]) -> str:
    """A result without the reminders at its ends. Its middle is the tool's own, and may be huge, so it is not read."""
    if "<" not in text[:256] and "<" not in text[-80:]:
        return text
    tags = _tags(_REMINDER_TAGS, client_tags)
    for _ in range(_MOST_REMINDERS):
        head, tail = text[:256].lstrip(), text[-80:].rstrip()
        if (tag := tags.match(head)) and not tag[1] and (end := text.find(closing := f"</{tag[2]}>")) >= 0:
            text = text[end + len(closing) :].lstrip()
        elif (tag := tags.fullmatch(tail, max(tail.rfind("</"), 0))) and (start := text.rfind(f"<{tag[2]}")) >= 0:
            text = text[:start].rstrip()
        else:
            break
    return text


@lru_cache(maxsize=64)
def _tags(built_in: str, named: tuple[str, ...]) -> re.Pattern[str]:
    names = "|".join([built_in, *map(re.escape, named)])
    return re.compile(rf"<(/?)({names})(?: [^<>\n]{{0,200}})?>", re.IGNORECASE)
