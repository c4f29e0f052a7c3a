import json
import runpy
import sys
from pathlib import Path

import pytest

from guardpipe import UsageError

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example as a program. Gives its remarks, and the JSON that it ends with."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        remarks, _, document = capsys.readouterr().out.partition("{\n")
        return remarks, json.loads("{" + document)

    return run


def test_the_invoice_gets_back_the_line_that_was_missed(run):
    remarks, invoice = run("invoice.py")
    assert "total_matches" in remarks
    assert [line["amount"] for line in invoice["lines"]] == ["1250.00", "89.90", "40.00"]
    assert invoice["total"] == "1379.90"


def test_the_answer_cites_only_real_documents(run):
    _, answer = run("citations.py")
    assert [citation["document"] for citation in answer["citations"]] == ["returns", "refunds"]
    assert "[email]" in answer["text"]


def test_the_config_loses_only_what_was_asked(run):
    remarks, config = run("edit_config.py")
    assert "nothing_lost" in remarks
    assert config["services"] == [
        {"name": "web", "port": 8080, "replicas": 4, "health_check": "/healthz"},
        {"name": "queue", "port": 5672, "replicas": 1},
    ]


@pytest.mark.parametrize("name", ["invoice.py", "citations.py", "edit_config.py"])
def test_a_model_named_on_the_command_line_replaces_the_script(run, name):
    with pytest.raises(UsageError, match="nowhere"):
        run(name, "nowhere:model")
