import pytest

from terret.engine.commands import Send
from terret.engine.error_message import error_message

DELTA = b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n'


@pytest.mark.parametrize(
    "send",
    [
        Send(b'{"error": {"message": "Too busy.", "code": 1}}'),
        Send(b'[{"error": {"message": "Too busy."}}]'),
        Send(b'{"error": "Too busy."}'),
        Send(b'{"detail": "Too busy."}'),
        Send(b"Too busy.\n"),
        Send(DELTA + b'data: {"error": {"message": "Too busy."}}\r\n\r\ndata: [DONE]\n\n', streamed=True),
        Send(b'event: error\ndata: {"type": "error", "message": "Too busy."}\n\n', streamed=True),
        Send(b'data: {"type": "response.failed", "response": {"error": {"message": "Too busy."}}}\n\n', streamed=True),
    ],
)
def test_the_words_of_an_error_are_found_in_each_servers_form(send):
    assert error_message(send, {}) == "Too busy."


def test_a_quoted_credential_is_taken_out():
    headers = {"Authorization": "Bearer plain-words", "x-api-key": "other-words", "accept": "Unknown"}
    said = error_message(Send(b'{"error": "Unknown keys plain-words and other-words"}'), headers)
    assert said == "Unknown keys [redacted] and [redacted]"
