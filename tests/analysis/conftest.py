"""An analyst's problems, solved by `sumfac solve` and compared with closed forms.

Usage: SUMFAC_BINARY=PATH/TO/sumfac pytest tests/analysis

The tests need only pytest and NumPy. The command inherits SUMFAC_BACKEND.
"""

import pytest

pytest.register_assert_rewrite("command")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    """A failed test leaves its last problem.toml and its mesh there."""
    monkeypatch.chdir(tmp_path)
