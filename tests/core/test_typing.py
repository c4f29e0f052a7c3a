import subprocess
import sys
from pathlib import Path


def test_values_have_the_outputs_type_and_a_rule_for_another_type_is_an_error(tmp_path):
    program = Path(__file__).with_name("typed_usage.py")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", program]

    checked = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    assert checked.returncode == 0, checked.stdout
