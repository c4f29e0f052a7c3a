import json
import sys

from evals import travelplanner


def record(idx, lunch, dinner, sandbox=(True, None), distinct=True):
    labels = {"is_valid_information_in_sandbox": sandbox, "is_valid_restaurants": [distinct, None]}
    day = {"lunch": lunch, "dinner": dinner, "attraction": "Old Fort, Reno(Nevada);"}
    return json.dumps({"idx": idx, "plan": [day], "labels": {"commonsense_constraint": labels}})


def test_agreement_counts_each_verdict_against_its_label(tmp_path, monkeypatch, capsys):
    files = {
        "places/restaurants.csv": 'Name,City\n"Salt, Inc",Reno\nAdda,Reno\nLuna,Waco\n',
        "places/attractions.csv": "Name,City\nOld Fort,Reno\n",
        "places/accommodations.csv": "NAME,city\n",
        "plans/gpt4.jsonl": "\n".join(
            [
                record(1, "Salt, Inc, Reno", "Adda, Reno"),
                record(2, "Luna, Reno", "-", sandbox=(False, "The lunch is invalid.")),
                record(3, "adda, Reno", "Adda, Reno", sandbox=(False, "The lunch is invalid.")),
                record(4, "Adda, Reno", "Adda, Reno", (False, "The flight is invalid."), False),
            ]
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "argv", ["travelplanner.py", str(tmp_path)])

    travelplanner.main()

    figures = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (figures["plans"], figures["grounding_compared"]) == (4, 3)
    assert (figures["grounding_agreement"], figures["dedupe_agreement"]) == (0.6667, 0.75)
