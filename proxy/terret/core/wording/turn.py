"""What a RETRY and a CHECK say."""

SENTENCES: dict[str, str] = {
    # Told only to correct a call, a small model makes up a valid, wrong one. So each of these offers a way out.
    "retry.call": (
        "This call was not run. {findings}\n"
        "If you have what is needed, make the call again, corrected. Do not make up a value: "
        "if you do not have it, ask the user, or say that you cannot do this."
    ),
    "retry.denied": (
        "This call was not run, and is not allowed. {findings}\n"
        "Do not work around the rule. Do something that is allowed, ask the user, or say that you cannot do this."
    ),
    "retry.companion": "This call was not run, since another in the same reply was held. Make it again if needed.",
    "retry.reply": "{findings}\nReply again. If you cannot go on, ask the user, or say that you cannot.",
    "invented.value": "Nothing in this conversation gives {given} for `{field}`. Do not guess it.",
    "invented.changed": "`{field}` was right as {given}. Keep it as it was.",
    "invented.reply": "I did not call {tool}, because I am not sure of `{field}`. What should it be?",
    "check.call": (
        "This call has not been run yet. Check it first. {findings}\n"
        "If it is right, make the same call again. If not, correct it, ask the user, or say that you cannot do this."
    ),
    "check.reply": (
        "The user has not seen this reply yet. Check it first. {findings}\n"
        "If it is right, give it again, unchanged. If not, correct it. Do not mention this check."
    ),
    "check.evidence": "Compare each value with what the user said, with the tool results so far and with the rules.",
    "check.contract": "The rules for {tool}: {description}",
    "check.fact": "What is known of {key} ({name}): {fact}.",
    "check.unseen": "Neither the user nor a result gave your value for {fields}, so work it out again.",
    # For a server that keeps the history, and so has the reply as the model wrote it.
    "kept.denied": "This call was not run, and is not allowed. In its place the user was told: {reply}",
    "kept.withheld": "This call was not run.",
    "kept.result": "Your call to {tool} with {arguments} was run. Its result:",
    "guards.failed": "This call could not be checked against the rules, so it was not made.",
    "branch.nothing": "(no reply)",
}
