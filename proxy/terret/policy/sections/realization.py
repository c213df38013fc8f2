"""The `realization` section of a policy."""

from typing import Literal

from terret.policy.sections.section import Section

ToolList = Literal["lines", "array", "bare-lines", "bare-array"]
"""One JSON object a line, or one JSON array. A bare tool lacks the `{"type": "function", "function": …}` wrapper."""


class Realization(Section, frozen=True):
    retry_announcements: bool = False
    """Ask once more when a reply ends by announcing an action, and makes no call."""
    emulate_tools: bool = False
    """Write the tools into the prompt, for a model whose server refuses or drops them."""
    constrain: bool = False
    """Have the server hold emulated calls, and retries of invalid ones, to the tools' schemas."""
    tool_list: ToolList = "lines"
    ascii_tool_list: bool = False
    """Escape other characters in that list, as a prompt made with Python's `json.dumps` has them."""
