"""What skills says."""

SENTENCES: dict[str, str] = {
    "skill.given": (
        "The procedure below may help. The dialogue, tool results and policy come first: "
        "leave out whatever does not fit.\n"
        '<skill name="{name}">\n{body}\n</skill>'
    ),
    "skill.folder": "The files that this procedure names are in {folder}.",
    "skill.file": '<file path="{path}">\n{text}\n</file>',
    "skill.cut": "",  # never said, but a policy that words it must still load
}
