"""The real SDKs' clients, pointed at the scripted server."""

import httpx2

from tests.models.providers import KEY


def connect(wire, url, is_async, responses, max_retries=0):
    """Return a client that adds each response to a list, where no collector can close it."""

    async def keep(response):
        responses.append(response)

    http = (httpx2.AsyncClient if is_async else httpx2.Client)(
        event_hooks={"response": [keep if is_async else responses.append]},
        limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=20),
        trust_env=False,
        verify=False,  # There is no TLS, and loading certificates would take most of each test.
    )
    return wire.clients[is_async](
        base_url=url, api_key=KEY, max_retries=max_retries, http_client=http
    )
