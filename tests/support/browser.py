"""The console in headless Chromium. Tests skip without one on PATH, unless TERRET_TEST_BROWSER=required."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.rig import ADMIN_TOKEN

expect.set_options(timeout=60_000)

FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@asynccontextmanager
async def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("TERRET_TEST_BROWSER") == "required" else pytest.skip
        give_up("Chromium is not on PATH.")
    async with async_playwright() as playwright:
        started = await playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield await started.new_context()
        await started.close()


@asynccontextmanager
async def signed_in(browser, rig):
    """A tab. A script's error, a breach of the security policy or a request to elsewhere fails the test."""
    page, faults = await browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
    page.on("request", lambda sent: sent.url.startswith((rig.url, "data:", "blob:")) or faults.append(sent.url))
    page.on("response", lambda got: got.status == 500 and faults.append(got.url))
    await page.goto(f"{rig.url}/terret/#token={ADMIN_TOKEN}")
    await page.wait_for_selector("main[aria-busy=false]")
    yield page
    await page.close()
    assert not faults


async def visit(page, place):
    """Waits for the page to be drawn anew, even if it is the one that is shown."""
    await page.evaluate(
        """place => {
            document.querySelector(".page").dataset.page = "";
            if (location.hash === `#/${place}`) dispatchEvent(new Event("hashchange"));
            else location.hash = `#/${place}`;
        }""",
        place,
    )
    await page.wait_for_selector(f".page[data-page={place.partition('?')[0]}]")
