"""The log, fed by real runs."""

import pytest

from guardpipe import ModelError, Pipeline, Problem
from guardpipe.log import SQLiteLog
from guardpipe.log.report import read_report
from guardpipe.testing import ScriptedModel


@pytest.fixture
def log(tmp_path):
    return SQLiteLog(tmp_path / "runs.db")


def test_the_report_tells_how_real_runs_ended(log):
    def positive(number):
        return None if number > 0 else "Write a positive number."

    pipeline = Pipeline(int, steps=[lambda number: min(number, 9)], checks=[positive], log=log)
    scripts = [[1], [99], [0, 1], [0, 0]]
    results = [pipeline.run(ScriptedModel({"value": n} for n in s), "Count") for s in scripts]
    with pytest.raises(ModelError):
        pipeline.run(ScriptedModel([ModelError("down")]), "Count")

    assert log.flush()
    report = read_report(log.path)
    assert list(report["outcomes"].values()) == [1, 1, 1, 1, 1]
    assert [(rule["hits"], rule["runs"]) for rule in report["rules"]] == [(2, 4), (1, 4)]
    assert report["tokens"]["retry"] == sum(result.usage.retry_tokens for result in results) > 0


def test_nothing_that_a_user_or_a_model_wrote_reaches_the_file(log):
    def no_zero(ages, context):
        return [Problem(f"{name} is 0.", f"/{name}") for name, age in ages.items() if not age]

    def look_up(ages):
        raise LookupError(f"No record of {ages}")

    pipeline = Pipeline(dict[str, int], checks=[no_zero], repairs=[look_up], log=log)
    for age in ('"old"', '"3"', "0", "3", ""):
        model = ScriptedModel([f'Ingrid! {{"Ingrid": {age}}}'] * 2)
        pipeline.run(model, "Ingrid's age", context="Ingrid")
    with pytest.raises(ModelError):
        pipeline.run(ScriptedModel([ModelError("Ingrid")]), "Ingrid", context=None)

    assert log.flush()
    assert b"look_up" in log.path.read_bytes()
    assert b"Ingrid" not in log.path.read_bytes()
