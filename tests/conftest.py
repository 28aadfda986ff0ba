"""Fixtures for every test."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data, which is not part of the repository."""
    folder = Path(os.environ.get("SYMORG_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("third-party data is absent; set SYMORG_TEST_DATA")
    return folder
