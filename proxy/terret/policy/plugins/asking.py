"""Runs an async plug-in function, to answer a turn's `Consult`."""

import asyncio
import time

from terret.core.consults import Consulted, Question
from terret.policy.plugins.functions import PLUGINS, PluginError, as_json

TIME_LIMIT = 10.0


async def ask_plugin(question: Question) -> Consulted:
    began, task = time.monotonic(), asyncio.create_task(_answer(question))
    try:
        # `asyncio.timeout` would go on waiting for a function that ignores its cancellation.
        done, _ = await asyncio.wait([task], timeout=TIME_LIMIT)
    finally:
        task.cancel()
    if done and time.monotonic() - began <= TIME_LIMIT:
        return task.result()
    return Consulted(question, error=f"took more than {TIME_LIMIT:g} seconds")


async def _answer(question: Question) -> Consulted:
    function = PLUGINS[question.function]
    try:
        return Consulted(question, as_json(await function.call(*function.arguments(question.arguments))))
    except PluginError as error:
        return Consulted(question, error=str(error))
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        return Consulted(question, error=str(function.raised(error)))
