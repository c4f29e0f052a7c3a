import pytest

from tests.models.providers import Anthropic, OpenAI


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def is_async(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


@pytest.fixture(params=[OpenAI, Anthropic])
def provider(request, is_async):
    return request.param(is_async)
