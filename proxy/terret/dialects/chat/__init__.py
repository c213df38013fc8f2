"""OpenAI's Chat Completions, as the many servers that speak it really do."""

from terret.dialects.chat.editing import write_request
from terret.dialects.chat.healing import heal_chat
from terret.dialects.chat.provider import ChatEncoder, chat_for_provider
from terret.dialects.chat.reasoning import restore_reasoning
from terret.dialects.chat.reply import blank_reply, compose, error_body, joined, read_reply
from terret.dialects.chat.request import read_message, read_request
from terret.dialects.chat.stream import ChatStream, text_deltas
from terret.dialects.dialect import Dialect

CHAT = Dialect(
    name="chat",
    route="chat/completions",
    history_key="messages",
    read_message=read_message,
    read_request=read_request,
    write_request=write_request,
    read_reply=read_reply,
    blank_reply=blank_reply,
    compose=compose,
    stream=ChatStream,
    text_deltas=text_deltas,
    error_body=error_body,
    heal=heal_chat,
    for_provider=chat_for_provider,
    encoder=ChatEncoder,
    restore_reasoning=restore_reasoning,
    joined=joined,
)
