import re
import runpy
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "builtin.md"


@pytest.mark.slow
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(
    "modules", [("presidio_analyzer", "en_core_web_sm"), ("profanity_check",)], ids=lambda m: m[0]
)
def test_a_documented_recipe_works_with_the_real_library(modules, tmp_path):
    for module in modules:
        pytest.importorskip(module)
    blocks = re.findall(r"(?ms)^```py\n(.*?)^```", PAGE.read_text(encoding="utf-8"))
    [recipe] = [block for block in blocks if modules[0] in block]
    (tmp_path / "recipe.py").write_text(recipe, encoding="utf-8")
    runpy.run_path(str(tmp_path / "recipe.py"))
