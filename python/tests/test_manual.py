"""Runs the Python blocks of docs/python.md in order. `# ` lines hold what they print."""

import re

import pytest
from support import ROOT

import sumfac

BLOCKS = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL
)


def test_the_first_solve_takes_at_most_ten_lines():
    assert ".solve(" in BLOCKS[0]
    assert len(BLOCKS[0].splitlines()) <= 10


def test_the_blocks_print_what_they_say(client, tmp_path, monkeypatch, capsys):
    pytest.importorskip("pyvista")
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUMFAC_SERVER", client.address)
    (tmp_path / "token").write_text(client.token)
    names = {}
    for block in BLOCKS:
        exec(block, names)  # noqa: S102
        assert capsys.readouterr().out.splitlines() == re.findall(
            r"^# (.*)", block, re.MULTILINE
        )
    assert isinstance(names["session"], sumfac.Session)
    names["client"].close()
