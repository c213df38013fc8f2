"""Scripted model servers that speak Messages and Responses, and refuse what those vendors refuse.

They play replies in the chat form of `tests.support.chat`. A reply may also have `native`, a list of the vendor's own
blocks or items, which go ahead of its text and calls, and for Messages `members` of its own. The rules come from the
vendors' docs, their SDKs and public bug reports, and have not been tried against the real services.
"""

from tests.support.vendors.messages import Anthropic
from tests.support.vendors.responses import OpenAI

VENDORS = {"messages": Anthropic, "responses": OpenAI}
