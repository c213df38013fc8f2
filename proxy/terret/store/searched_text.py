"""What a turn is found by, and what its episode is called: above all, what the user typed."""

from collections.abc import Sequence

from terret.core.client_text import split_message
from terret.core.messages import Draft, Message
from terret.store.column_text import storable
from terret.store.redaction import Redactor
from terret.store.search_terms import terms

# In characters: a user's message, all of them in one turn, a reply, what a client injected, and a call or its result.
_MESSAGE, _MESSAGES, _REPLY, _INJECTED, _DATA = 100_000, 500_000, 2_000, 500, 200
_ENTRIES_WITH_DATA, _TITLE = 6, 120
_LONGEST_COLUMN = 200_000  # PostgreSQL's tsvector takes 1 MB, and a character up to 4 bytes


def searched_text(
    new: Sequence[Message], replaced: Sequence[Message], reply: Draft | None, redactor: Redactor
) -> tuple[str, str]:
    """A title, and the terms to index. `new` are the messages that took the place of `replaced` in the history."""
    known = {message.text for message in replaced}  # a client that drops old messages sends the others again
    typed = [message.text for message in new if message.role == "user" and message.text and message.text not in known]
    said, others, room = list[str](), list[str](), _MESSAGES
    for text in typed:
        # A long conversation that is met midway shares the room, so that each of its messages is found.
        share = min(_MESSAGE, room // (len(typed) - len(said)))
        own, injected = split_message(redactor.text(redactor.opening(text, share)))
        said.append(own)
        others.append(injected[:_INJECTED])
        room -= min(len(text), share)
    title = " ".join(next(filter(None, said), "")[: 4 * _TITLE].split())[:_TITLE]

    recent = new[-_ENTRIES_WITH_DATA:]
    data = [redactor.opening(message.text, _INJECTED) for message in recent if message.role == "tool"]
    data += [redactor.opening(result.text, _DATA) for message in recent for result in message.results]
    if reply:
        data += [redactor.opening(reply.text, _REPLY)]
        data += [f"{call.name} {redactor.opening(call.arguments, _DATA)}" for call in reply.calls]
    words = terms("\n".join([*said, redactor.text("\n".join(data)), *others]))
    return storable(title), " ".join(words)[:_LONGEST_COLUMN]
