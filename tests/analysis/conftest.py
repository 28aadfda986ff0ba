import importlib

import pytest

from tests.conftest import REPOSITORY


@pytest.fixture
def script(monkeypatch):
    """Import a script of analysis/ by name."""
    monkeypatch.syspath_prepend(REPOSITORY / "analysis")
    return importlib.import_module
