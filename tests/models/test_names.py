"""Strings and functions as models, and the clients that an adapter builds for itself."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from guardpipe import ModelError, Pipeline, UsageError
from guardpipe.models import AnthropicModel, LocalModel, OpenAIModel, as_model
from guardpipe.testing import ScriptedModel
from tests.models.providers import KEY, Anthropic, OpenAI

text = Pipeline(str)


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A loopback server for both APIs, in an environment with no other provider settings."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            server.seen.append((self.path, str(self.headers)))
            provider = Anthropic(False) if "messages" in self.path else OpenAI(False)
            body = json.dumps(provider.whole("Hi", provider.reasons.get("stop", "stop"))).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_model_is_taken_as_it_is():
    model = ScriptedModel([])

    assert as_model(model) is model


@pytest.mark.parametrize(
    ("string", "kind", "name"),
    [
        ("openai:ft:gpt-5:me", OpenAIModel, "ft:gpt-5:me"),
        ("anthropic:claude", AnthropicModel, "claude"),
        ("ollama:qwen3:8b", OpenAIModel, "qwen3:8b"),
        ("local:some/model", LocalModel, "some/model"),
        ("local", LocalModel, "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    ],
)
def test_a_string_names_one_model_that_is_built_once(string, kind, name):
    model = as_model(string)

    assert (type(model), model.name) == (kind, name)
    assert as_model(string) is model


@pytest.mark.parametrize("model", ["gpt-5", "openai", "openai:", "", "x:y", None, 3, OpenAIModel])
def test_anything_else_is_a_usage_error(model):
    with pytest.raises(UsageError):
        as_model(model)


def test_a_function_of_either_kind_serves_both_verbs():
    def echo(messages):
        return messages.pop().pop("content")

    async def aecho(messages):
        return echo(messages)

    class Echo:
        async def __call__(self, messages):
            return echo(messages)

    for function in (echo, aecho, Echo()):
        assert text.run(function, "Hi").value == "Hi"
        assert asyncio.run(text.arun(function, "Hi")).value == "Hi"


def test_a_function_that_fails_is_a_model_error():
    class Unauthorised(Exception):
        status_code = 401

    def ask(messages):
        raise Unauthorised

    with pytest.raises(ModelError, match="'ask'") as caught:
        text.run(ask, "Hi")
    assert caught.value.is_auth


def test_a_function_must_return_text():
    with pytest.raises(UsageError, match="NoneType"):
        text.run(lambda messages: None, "Hi")
    with pytest.raises(UsageError, match="async def"):
        text.run(lambda messages: asyncio.sleep(0), "Hi")


@pytest.mark.parametrize("kind", [OpenAIModel, AnthropicModel])
def test_one_model_serves_one_event_loop_after_another(server, monkeypatch, kind):
    monkeypatch.setenv(f"{kind.package.upper()}_API_KEY", KEY)
    model = kind("m")

    assert [asyncio.run(text.arun(model, "Hello")).value for _ in range(2)] == ["Hi", "Hi"]
    assert KEY in server.seen[0][1]


@pytest.mark.parametrize("kind", [OpenAIModel, AnthropicModel])
def test_a_base_url_is_not_sent_the_key_in_the_environment(server, monkeypatch, kind):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)

    assert asyncio.run(text.arun(kind("m", base_url=server.url), "Hello")).ok
    assert KEY not in server.seen[0][1]


@pytest.mark.parametrize("kind", [OpenAIModel, AnthropicModel])
def test_a_missing_key_is_a_usage_error(server, kind):
    with pytest.raises(UsageError, match=f"{kind.package.upper()}_API_KEY"):
        text.run(kind("m"), "Hello")


def test_ollama_is_found_at_ollama_host(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")

    assert text.run(f"ollama:m{server.server_port}", "Hello").value == "Hi"
    assert server.seen[0][0] == "/v1/chat/completions"


@pytest.mark.parametrize("host", ["localhost:port", "localhost:99999", "[::1"])
def test_a_malformed_ollama_host_is_a_usage_error(monkeypatch, host):
    monkeypatch.setenv("OLLAMA_HOST", host)

    with pytest.raises(UsageError, match="OLLAMA_HOST"):
        as_model("ollama:nowhere")


@pytest.mark.parametrize(
    ("model", "package"), [(OpenAIModel("m"), "openai"), (LocalModel("m"), "mistralrs")]
)
def test_a_missing_package_is_named(monkeypatch, model, package):
    monkeypatch.setitem(sys.modules, package, None)

    with pytest.raises(UsageError, match=f"pip install {package}"):
        text.run(model, "Hello")


def test_naming_models_imports_no_sdk():
    code = """
import sys
import guardpipe.models, guardpipe.testing
for name in ("openai:m", "anthropic:m", "local"):
    guardpipe.models.as_model(name)
heavy = {"openai", "anthropic", "mistralrs", "httpx2", "asyncio", "rich", "hypothesis"}
print(*heavy & sys.modules.keys(), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""
