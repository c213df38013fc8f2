"""The floor: a proxy on aiohttp's defaults that copies bytes. Its arguments are the upstream and a port."""

import asyncio
import sys

import aiohttp
from aiohttp import web


async def main(upstream: str, port: int) -> None:
    async def copy(request: web.Request) -> web.StreamResponse:
        headers = {"content-type": request.content_type}
        async with session.post(upstream + request.path, data=await request.read(), headers=headers) as answer:
            headers = {"content-type": answer.content_type}
            if answer.content_type == "application/json":
                return web.Response(body=await answer.read(), headers=headers)
            await (stream := web.StreamResponse(headers=headers)).prepare(request)
            while chunk := await answer.content.readany():
                await stream.write(chunk)
            return stream

    app = web.Application(client_max_size=2**27)
    app.router.add_post("/v1/chat/completions", copy)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
        await asyncio.Event().wait()


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
