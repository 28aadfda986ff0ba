"""Fixtures for every test."""

import gc
import os
from pathlib import Path

import pytest

from tests import socket_guard

REPOSITORY = Path(__file__).parent.parent


def pytest_configure():
    """By default the collector walks Qiskit's and SciPy's objects for a tenth of the tests' time."""
    gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data, which is not part of the repository."""
    folder = Path(os.environ.get("SYMORG_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("third-party data is absent; set SYMORG_TEST_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """Fail any test that reaches for another machine."""
    with pytest.MonkeyPatch.context() as patch:
        socket_guard.install(patch)
        yield


@pytest.fixture
def undrawn(monkeypatch):
    """Skip the drawing of figures, which takes longer than these small runs."""
    monkeypatch.setattr("qiskit_symorg.reporting.page._drawn", lambda _: (b"", b""))


@pytest.fixture
def ibm(monkeypatch, tmp_path_factory):
    """IBM's real client, a server for it on 127.0.0.1, no saved account, and no pauses between tries."""
    from tests.jobs.ibm.server import IBMServer, skip_pauses

    accounts = tmp_path_factory.mktemp("account") / "qiskit-ibm.json"
    monkeypatch.setattr(
        "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(accounts)
    )
    skip_pauses(monkeypatch)
    with IBMServer().serving(monkeypatch) as server:
        yield server
