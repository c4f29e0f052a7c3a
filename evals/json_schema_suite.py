"""Run `verify` and `parse` over the JSON Schema Test Suite, beside the jsonschema library.

Usage: python evals/json_schema_suite.py FOLDER
"""

import json
import sys
from collections import Counter
from pathlib import Path

import jsonschema
import referencing

from guardpipe import Pipeline, UsageError


def reference_verdict(schema, data):
    try:
        validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
        return validator.is_valid(data)
    except Exception:  # A remote reference, or a pattern that Python's re lacks.
        return None


def faults(schema, tests, counts):
    try:
        pipeline = Pipeline(schema)
        pipeline.request("Describe the schema")
    except UsageError:
        if "localhost:1234" in json.dumps(schema):  # It needs a document that is never fetched.
            counts["remote_schemas_refused"] += 1
            return
        pipeline = None
    for test in tests:
        data, valid = test["data"], test["valid"]
        counts["instances"] += 1
        if reference_verdict(schema, data) == valid:
            counts["jsonschema_right"] += 1
            if pipeline and pipeline.verify(data).ok == valid:
                counts["verify_agrees"] += 1
            else:
                yield f"verify: {test['description']}"
        if pipeline and valid:
            counts["valid"] += 1
            result = pipeline.parse(json.dumps(data))
            if result.ok and json.dumps(result.value) == json.dumps(data):
                counts["parse_unchanged"] += 1
            else:
                yield f"parse: {test['description']}"


def main(folder):
    # format.json expects `format` to be ignored, and guardpipe enforces it.
    files = [path for path in sorted(Path(folder).rglob("*.json")) if path.name != "format.json"]
    if not files:
        sys.exit(f"There are no test files in {folder}.")
    counts = Counter()
    found = [
        f"{path.name}: {group['description']}: {fault}"
        for path in files
        for group in json.loads(path.read_bytes())
        for fault in faults(group["schema"], group["tests"], counts)
    ]
    print(*found, json.dumps(counts), sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
