"""OpenAI's Responses API."""

from terret.dialects.chat.reply import error_body
from terret.dialects.dialect import Dialect
from terret.dialects.responses.editing import write_request
from terret.dialects.responses.healing import heal_responses
from terret.dialects.responses.plain_tools import flatten_tools
from terret.dialects.responses.provider import ResponsesEncoder, responses_for_provider
from terret.dialects.responses.reply import blank_reply, compose, read_reply
from terret.dialects.responses.request import read_message, read_request
from terret.dialects.responses.server_history import STORED
from terret.dialects.responses.stream import ResponsesStream, text_deltas
from terret.dialects.untyped_json import member

RESPONSES = Dialect(
    name="responses",
    route="responses",
    history_key="input",
    read_message=read_message,
    read_request=read_request,
    write_request=write_request,
    read_reply=read_reply,
    blank_reply=blank_reply,
    compose=compose,
    stream=lambda document: ResponsesStream(background=member(document, "background") is True),
    text_deltas=text_deltas,
    error_body=error_body,
    heal=heal_responses,
    for_provider=responses_for_provider,
    encoder=ResponsesEncoder,
    flatten_tools=flatten_tools,
    server_history=STORED,
)
