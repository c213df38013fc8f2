"""What is said to a model that writes its actions as text."""

SENTENCES: dict[str, str] = {
    "actions.none": "Your reply held no action that could be read, so nothing was run. {syntax}",
    "actions.several": "Your reply held {count} actions, but it may hold only one. Give the first alone. {syntax}",
    "actions.answered": "Your reply held both an action and a final answer. Give only one of them. {syntax}",
    "actions.ambiguous": (
        "Your action can be read in more than one way. Give each parameter once, and close its tag. {syntax}"
    ),
    "actions.unwritable": "Your action cannot be written in the form that is run here. {syntax}",
    "actions.syntax": "Write an action exactly like this:\n{examples}",
    "actions.or": "{one}\nor like this:\n{other}",
    "actions.answer": "To finish, write your answer after: {label}",
    "actions.tools": "The tools are: {allowed}.",
    "actions.contract": "About the action {tool}: {terms}",
    # For the client, in place of a refusal that quotes an action, and so might be run.
    "actions.refused": "I stopped before an action that is not allowed here.",
}
