import pytest

from tests.support.desk import desk


@pytest.fixture
async def shop(tmp_path):
    async with desk(tmp_path) as rig:
        yield rig
