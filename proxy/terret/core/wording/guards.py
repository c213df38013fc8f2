"""What guards and contracts say."""

SENTENCES: dict[str, str] = {
    "guards.unknown": "{say} This could not be checked: {cause}. Look it up first.",
    "guards.unreadable": "{say} This could not be checked: {cause}.",
    "guards.failed": "This call could not be checked against the rules, so it is not allowed.",
    "guards.blank": "(unknown)",
    "contract.parameter": "{parameter}: {note}",
    "contract.limits": "Must fit {limits}.",
    "contract.required": "`{parameter}` is required.",
    "contract.hidden": "The tool {tool} is not available.",
    "contract.unreadable": "The call could not be checked against its limits: {cause}.",
    "contract.refused": "A call was not made, because it breaks the rules set for this assistant.",
}
