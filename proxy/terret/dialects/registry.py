"""Every dialect, by name."""

from terret.dialects.chat import CHAT
from terret.dialects.dialect import Dialect
from terret.dialects.messages import MESSAGES
from terret.dialects.responses import RESPONSES

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (CHAT, MESSAGES, RESPONSES)}
BY_ROUTE = {dialect.route: dialect for dialect in DIALECTS.values()}


def dialect_for(route: str) -> Dialect:
    """The API that a route belongs to, such as Messages for `messages/count_tokens`. Chat's, if it is no other's."""
    return BY_ROUTE.get(route.partition("/")[0], CHAT)
