import pytest_asyncio

from tests.web.bench import two_hole_cell


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def cell(tmp_path_factory):
    async with two_hole_cell(tmp_path_factory.mktemp("wing")) as running:
        yield running
