"""`terret serve` as a process: its banner and log, watching, and draining."""

import asyncio
import json
import re
import signal
import sys
from contextlib import asynccontextmanager, suppress

import aiohttp
from click.testing import CliRunner

from terret.cli.main import main
from tests.support.chat import reply
from tests.support.rig import serving
from tests.support.shop import ASK, GOOD, note
from tests.support.upstream import Upstream, chunks, open_stream, told


@asynccontextmanager
async def started(folder, upstream, *flags):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "terret", "serve", "--upstream", upstream, "--port", "0", "--store", "none", *flags),
        cwd=folder,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        banner = (await process.stderr.readuntil(b"ANTHROPIC_BASE_URL")).decode()
        async with asyncio.timeout(60), aiohttp.ClientSession(re.search(r"http://[\d.:]+", banner)[0]) as http:
            yield process, banner, http
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def logged(process, event):
    while not (line := json.loads(await process.stdout.readline()))["event"].startswith(event):
        pass
    return line


async def test_saves_are_noticed_and_a_signal_drains(tmp_path):
    upstream = Upstream([GOOD])
    async with serving(upstream.handle) as url, started(tmp_path, url.replace("//", "//kim:hunter2@")) as running:
        process, banner, http = running
        assert url in banner
        assert "hunter2" not in banner
        assert "#token" not in banner

        # The folder is made late, and its files are swapped in by a link, as Kubernetes does it.
        folder = tmp_path / "policies"
        for version, text in enumerate((note("In yen."), note("In won."), "version: 1\nguards: [\n")):
            (folder / f"..v{version}").mkdir(parents=True)
            (folder / f"..v{version}" / "shop.yaml").write_text(text)
            (folder / "..next").symlink_to(f"..v{version}")
            (folder / "..next").replace(folder / "..data")
            if not version:
                (folder / "shop.yaml").symlink_to("..data/shop.yaml")
            line = await logged(process, "reload")
        assert re.match(r"policies/shop.yaml:\d: ", line["problem"])
        await http.post("/v1/chat/completions", json={"model": "m", **ASK}, headers={"x-api-key": "hunter3"})
        assert "In won." in json.dumps(upstream.seen)
        line = await logged(process, "turn")
        assert (line["calls"], line["status"], "hunter" in json.dumps(line)) == ("refund_order", 200, False)

        async def signalled(request):
            response, (first, *rest) = await open_stream(request), chunks(reply("Nearly done."))
            await response.write(first)
            process.send_signal(signal.SIGTERM)
            await logged(process, "draining")
            await response.write(b"".join(rest))
            return response

        upstream.script(handler=signalled)
        async with http.post("/v1/chat/completions", json={"model": "m", "stream": True, **ASK}) as response:
            assert told(200, await response.read()).text == "Nearly done."
        assert await process.wait() == 0


def test_with_no_upstream_the_message_says_what_to_do():
    result = CliRunner().invoke(main, ["serve"])
    assert result.exit_code == 1
    assert "--upstream http" in result.output


def test_a_broken_policy_stops_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("terret.server.logs.configure", lambda: None)
    (tmp_path / "shop.yaml").write_text("version: 1\ngaurds: []\n")
    variables = {"TERRET_UPSTREAM": "http://127.0.0.1:1", "TERRET_POLICIES": str(tmp_path), "TERRET_STORE": "none"}
    result = CliRunner().invoke(main, ["serve"], env=variables)
    assert result.exit_code == 1
    assert "shop.yaml:2" in result.output
