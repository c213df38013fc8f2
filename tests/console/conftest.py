import pytest
import pytest_asyncio

from tests.support.browser import chromium
from tests.support.desk import desk


@pytest.fixture
async def shop(tmp_path):
    async with desk(tmp_path) as rig:
        yield rig


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as context:
        yield context
