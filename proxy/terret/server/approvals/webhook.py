"""Telling the operator's webhook that a call waits. A webhook that fails changes nothing about the wait."""

import asyncio
import html
import time
from datetime import UTC, datetime

import aiohttp

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.printable import printable
from terret.server.approvals.signing import Webhook
from terret.server.approvals.views import approval_views
from terret.server.logs import log
from terret.server.metrics import Metrics
from terret.store.holds import Hold
from terret.store.redaction import Redactor

PAUSES = (0.0, 1.0, 5.0, 25.0)
"""Before each try."""
_TIME_LIMIT = aiohttp.ClientTimeout(total=10)
_CLOSING_SECONDS = 3.0
_LONGEST_SAY = 1000
_SENT = ("id", "episode", "owner", "guard", "tool", "say", "expires")
"""The arguments and the conversation stay behind the admin token."""


class Notifier:
    def __init__(self, webhook: Webhook | None, console_url: str, metrics: Metrics) -> None:
        self._webhook, self._console_url, self._metrics = webhook, console_url, metrics
        self._sending: set[asyncio.Task[None]] = set()

    def notify(self, hold: Hold, redactor: Redactor) -> None:
        if self._webhook is None:
            return
        for view in approval_views(hold):
            task = asyncio.create_task(self._send(self._webhook, view["id"], self._message(view, redactor)))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def close(self) -> None:
        if self._sending:
            _, unfinished = await asyncio.wait(self._sending, timeout=_CLOSING_SECONDS)
            for task in unfinished:
                task.cancel()

    def _message(self, view: JsonObject, redactor: Redactor) -> bytes:
        """Slack shows `text`, and ignores `type`, `timestamp` and `data`."""
        data = {key: view[key] for key in _SENT} | {"say": redactor.opening(view["say"], _LONGEST_SAY)}
        data = loads(redactor.keys(dumps(data)))
        # A model may have written these. As code they can hold no link and mention nobody.
        tool, say = (html.escape(printable(data[key]).replace("`", "'"), quote=False) for key in ("tool", "say"))
        text = f"A call to `{tool}` waits for approval.\n```{say}```"
        if self._console_url:
            data["url"] = f"{self._console_url}#/approvals?approval={data['id']}"
            text += f"\n<{data['url']}|Decide in Terret's console>"
        event = {"type": "approval.requested", "timestamp": datetime.fromtimestamp(view["created"], UTC), "data": data}
        return dumps({"text": text, "unfurl_links": False, "unfurl_media": False, **event})

    async def _send(self, webhook: Webhook, approval_id: str, body: bytes) -> None:
        async with aiohttp.ClientSession(timeout=_TIME_LIMIT, proxy=webhook.proxy) as http:
            for pause in PAUSES:
                await asyncio.sleep(pause)
                headers = webhook.headers(approval_id, int(time.time()), body)
                try:
                    async with http.post(webhook.url, data=body, headers=headers, allow_redirects=False) as response:
                        problem = f"status {response.status}"
                except (aiohttp.ClientError, OSError) as error:
                    problem = type(error).__name__  # its message may hold the URL
                    continue
                if response.status < 300:
                    self._metrics.webhooks("sent").inc()
                    return
                if response.status < 500 and response.status not in (408, 429):
                    break
        self._metrics.webhooks("failed").inc()
        log.error("the approval webhook was not told", id=approval_id, problem=problem)
