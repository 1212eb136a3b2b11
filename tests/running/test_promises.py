import re
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_each_promise_names_a_test_that_exists():
    page = (TESTS.parent / "docs/reliability.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`(test_\w+)`", page))
    source = "".join(path.read_text(encoding="utf-8") for path in TESTS.rglob("test_*.py"))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", source)) == set()
