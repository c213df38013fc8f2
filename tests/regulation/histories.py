"""Short ways to write a history, and to ask what regulation makes of it."""

from terret.layers.regulation import regulation_notes
from tests.support.chat import assistant, call, context_of, result, step, user


def history(task, *turns):
    """A turn is (tool, arguments, result), a list of those made together, or a message."""
    messages = [user(task)]
    for turn in turns:
        if isinstance(turn, dict):
            messages.append(turn)
        elif isinstance(turn, tuple):
            messages += step(*turn)
        else:
            messages.append(assistant(None, *(call(name, given, f"c{n}") for n, (name, given, _) in enumerate(turn))))
            messages += [result(outcome, f"c{n}") for n, (_, _, outcome) in enumerate(turn)]
    return messages


def each(task, tool, key, values, outcome):
    """One call for each value. `{}` in the result stands for the value."""
    text = isinstance(outcome, str)
    return history(task, *((tool, {key: v}, outcome.replace("{}", str(v)) if text else outcome) for v in values))


def talk(task, *lines):
    """The model and the user, in turn."""
    return [user(task), *((user if n % 2 else assistant)(line) for n, line in enumerate(lines))]


def weave(*columns):
    return [turn for row in zip(*columns, strict=True) for turn in row]


def notes_on(messages, rules=None):
    return regulation_notes(context_of({"messages": messages}, rules))


def new_notes(messages, rules=None):
    """Those after the model's last turn."""
    last = max(at for at, message in enumerate(messages) if message["role"] == "assistant")
    return [note for note in notes_on(messages, rules) if note.at > last]
