"""Runs the examples, each of which checks its own result."""

import pytest
from support import ROOT, output_of

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
PAGE = (ROOT / "docs/examples.md").read_text()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_passes_its_check_and_is_shown(example):
    assert "\nassert " in example.read_text()
    assert output_of(f"import runpy; runpy.run_path({str(example)!r})")
    assert f"(../examples/{example.name})" in PAGE
    assert f"(pictures/{example.stem}.png)" in PAGE
    assert (ROOT / f"docs/pictures/{example.stem}.png").is_file()
