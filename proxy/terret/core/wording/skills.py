"""What skills says."""

SENTENCES: dict[str, str] = {
    "skill.given": (
        "The procedure below may help. The dialogue, tool results and policy come first: "
        "leave out whatever does not fit.\n"
        '<skill name="{name}">\n{body}\n</skill>'
    ),
    "skill.cut": "(The rest of this procedure is left out.)",
}
