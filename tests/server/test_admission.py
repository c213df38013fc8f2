"""With no config, no web page gets in, and no client is sent round Terret."""

import pytest
from aiohttp import web

from terret.core.errors import UserError
from terret.server.access import Access
from tests.support.rig import running
from tests.support.shop import ASK, GOOD


@pytest.mark.parametrize(
    ("headers", "step"),
    [
        ({"origin": "https://page.example"}, "`origins`"),
        ({"origin": "null"}, "`origins`"),
        ({"origin": "http://localhost:3000"}, "`origins`"),
        ({"sec-fetch-site": "cross-site"}, "`origins`"),
        ({"host": "page.example:8484"}, "--allow-host"),
        ({"host": "127.0.0.1.page.example"}, "--allow-host"),
        ({"host": "[oops"}, "--allow-host"),
    ],
)
async def test_a_page_or_a_foreign_name_is_refused_and_told_the_step(rig, headers, step):
    for method, path in (("POST", "/v1/messages"), ("GET", "/v1/models"), ("GET", "/metrics")):
        async with rig.http.request(method, rig.url + path, headers=headers) as response:
            assert (response.status, step in await response.text()) == (403, True)
    assert not rig.upstream.requests


@pytest.mark.parametrize("host", ["localhost:8484", "10.1.2.3:8484", "[fd00::1]:8484", "Terret.example"])
async def test_an_address_or_an_allowed_name_passes(tmp_path, host):
    async with running(tmp_path, access=Access().allowing(["terret.example:80"])) as rig:
        rig.upstream.script(GOOD)
        assert (await rig.ask(ASK, headers={"host": host})).status == 200


async def test_probes_answer_under_any_name(rig):
    for path in ("/healthz", "/readyz"):
        async with rig.http.get(rig.url + path, headers={"host": "balancer.example"}) as response:
            assert response.status == 200


@pytest.mark.parametrize("name", ["*", "a.example,b.example", ""])
def test_allow_host_takes_one_name(name):
    with pytest.raises(UserError, match="one host's name"):
        Access().allowing([name])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("status", [301, 307, 308])
async def test_a_redirect_is_not_handed_to_the_client(rig, status, stream):
    async def moved(request):
        return web.Response(status=status, headers={"location": f"{rig.upstream.url}/moved?key=hunter2"})

    rig.upstream.script(handler=moved)
    told = await rig.ask(ASK, stream)
    assert (told.status, len(rig.upstream.requests), "location" in told.headers) == (502, 1, False)
    assert f"{rig.upstream.url}/moved," in told.error["message"]
