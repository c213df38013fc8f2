import pytest

from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent


@pytest.fixture(params=["plain", "streamed"])
def stream(request):
    return request.param == "streamed"


@pytest.fixture(params=VENDORS)
def agent(request, stream, tmp_path):
    return Agent(VENDORS[request.param](thinks=True), stream, tmp_path)


@pytest.fixture
def messages(stream, tmp_path):
    return Agent(VENDORS["messages"](thinks=True), stream, tmp_path)


@pytest.fixture
def responses(stream, tmp_path):
    return Agent(VENDORS["responses"](thinks=True), stream, tmp_path)
