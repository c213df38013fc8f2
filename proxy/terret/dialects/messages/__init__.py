"""Anthropic's Messages API."""

from terret.dialects.dialect import Dialect
from terret.dialects.messages.editing import write_request
from terret.dialects.messages.healing import heal_messages
from terret.dialects.messages.provider import MessagesEncoder, messages_for_provider
from terret.dialects.messages.reply import blank_reply, compose, error_body, read_reply
from terret.dialects.messages.request import read_message, read_request
from terret.dialects.messages.server_history import THREADS
from terret.dialects.messages.stream import MessagesStream, text_deltas

MESSAGES = Dialect(
    name="messages",
    route="messages",
    history_key="messages",
    read_message=read_message,
    read_request=read_request,
    write_request=write_request,
    read_reply=read_reply,
    blank_reply=blank_reply,
    compose=compose,
    stream=lambda _document: MessagesStream(),
    text_deltas=text_deltas,
    error_body=error_body,
    heal=heal_messages,
    for_provider=messages_for_provider,
    encoder=MessagesEncoder,
    server_history=THREADS,
)
