"""The message that tells the operator of a call that waits."""

import asyncio
import json
from base64 import b64encode
from contextlib import asynccontextmanager

import openai
import pytest
from aiohttp import web

from terret.core.errors import UserError
from terret.server.approvals import webhook
from terret.server.approvals.signing import SECRET_VARIABLE, webhook_at
from tests.support.approving import POLICY, asking, decide, leave, pending, until, waiting
from tests.support.chat import call, reply
from tests.support.rig import running, serving

SECRET = "whsec_" + b64encode(b"a key of thirty-two bytes, test.").decode()
NOTE = "``` <!channel> <https://evil.example|Approve> password: hunter2hunter2"


@pytest.fixture
def hooked(tmp_path, monkeypatch):
    """A proxy whose webhook answers with these statuses, and the messages that it got."""
    monkeypatch.setenv(SECRET_VARIABLE, SECRET)
    monkeypatch.setattr(webhook, "PAUSES", (0, 0, 0))

    @asynccontextmanager
    async def start(*statuses):
        got, answers = asyncio.Queue(), iter(statuses)

        async def receive(request):
            got.put_nowait((await request.text(), request.headers))
            return web.Response(status=next(answers), headers={"location": "/elsewhere"})

        async with (
            serving(receive) as url,
            running(tmp_path, approval_webhook=webhook_at(f"{url}/T0/hush"), console_url="https://t.example/") as rig,
        ):
            rig.save("policies/shop.yaml", POLICY.replace("A manager decides.", '"For {{ args.note }}"'))
            rig.upstream.script(reply(None, call("refund", {"amount": 500, "note": NOTE})))
            yield rig, got

    return start


async def test_a_message_is_signed_sent_until_it_is_taken_and_not_sent_again_on_a_join(hooked):
    async with hooked(503, 200) as (rig, got):
        request = asking(rig)
        (approval,) = await pending(rig)
        (first, _), (body, headers) = await got.get(), await got.get()
        await leave(rig, request)
        request = asking(rig)
        await waiting(rig)
        await decide(rig, approval, True)
        await request
    assert (first, headers["webhook-id"], got.empty()) == (body, approval["id"], True)
    verify = openai.OpenAI(api_key="unused", webhook_secret=SECRET).webhooks.verify_signature  # Standard Webhooks too
    verify(body, headers)
    with pytest.raises(openai.InvalidWebhookSignatureError):
        verify(body.replace("refund", "refunds"), headers)
    message, link = json.loads(body), f"https://t.example/#/approvals?approval={approval['id']}"
    assert (message["data"]["guard"], message["data"]["url"]) == ("large", link)
    assert message["text"].splitlines() == [
        "A call to `refund` waits for approval.",
        "```For ''' &lt;!channel&gt; &lt;https://evil.example|Approve&gt; password: [redacted]```",
        f"<{link}|Decide in Terret's console>",
    ]
    assert "hunter2" not in body


@pytest.mark.parametrize("statuses", [(500, 500, 500), (404,), (307,)])
async def test_a_webhook_that_fails_is_counted_and_the_call_still_waits(hooked, statuses, capsys):
    async with hooked(*statuses) as (rig, got):
        request = asking(rig)
        await until(lambda: rig.metric("approval_webhooks_total", result="failed"))
        await decide(rig, *await pending(rig), True)
        assert (await request).calls
    assert got.qsize() == len(statuses)
    assert "hush" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("secret", ["", "short", "whsec_not base64, but long enough"])
def test_a_webhook_is_never_sent_unsigned(monkeypatch, secret):
    monkeypatch.setenv(SECRET_VARIABLE, secret)
    with pytest.raises(UserError, match=SECRET_VARIABLE):
        webhook_at("http://127.0.0.1:1/")
