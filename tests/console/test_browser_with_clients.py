"""A team's console in a browser: each client's figures, the live revision, and a config that is broken."""

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.server.test_config_reloading import KEYS, serving_ann
from tests.support.browser import signed_in, visit
from tests.support.desk import TOO_MUCH, turn
from tests.support.shop import guard

pytestmark = [pytest.mark.asyncio(loop_scope="module")]


@pytest_asyncio.fixture(loop_scope="module")
async def team(tmp_path):
    async with serving_ann(tmp_path) as started:
        started.write("ann", "bob")
        started.reload()
        yield started


@pytest.fixture
def rig(team):
    return team.rig


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, rig):
    async with signed_in(browser, rig) as opened:
        yield opened


async def test_the_console_narrows_to_a_client_and_says_what_is_in_force(team, rig, page):
    await turn(rig, "calm", "Ann asks.", headers={"x-terret-key": KEYS["ann"]})
    await turn(rig, "greedy", "Bob asks.", TOO_MUCH, headers={"x-terret-key": KEYS["bob"]})
    served_under = rig.proxy.loaded.snapshot.revision
    rig.save("policies/cap.yaml", guard(more="match: {clients: [ann]}\n"))
    team.write("ann", "cat")
    team.reload()
    await page.reload()
    await expect(page.locator(".sidebar")).to_contain_text(f"Revision {rig.proxy.loaded.snapshot.revision}")

    await page.get_by_role("row").filter(has_text="bob").get_by_role("link").nth(3).click()
    await expect(page.get_by_label("Client")).to_have_value("bob")
    await expect(page.locator("main")).not_to_contain_text("Ann asks.")
    await page.get_by_text("Bob asks.").click()
    await expect(page.locator("main")).to_contain_text(f"revision {served_under}")

    await visit(page, "episodes")
    await page.get_by_label("Client").select_option("ann")
    await expect(page.locator("main")).not_to_contain_text("Bob asks.")
    await expect(page.locator("main")).to_contain_text("Ann asks.")

    await page.get_by_role("link", name="Reload failed").click()
    await expect(page.get_by_label("Client")).to_have_value("ann")
    for said in ("The config could not be loaded", "terret.yaml:3", "Only for ann"):
        await expect(page.locator("main")).to_contain_text(said)
