"""Fixtures for every test."""

import gc
import os
from functools import cache
from pathlib import Path
from unittest import mock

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


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """A killed process loses nothing that it has written. Only a power cut would, and no test makes one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # It too fails on a file that is not open.
        yield


@pytest.fixture(scope="session", autouse=True)
def remembered_dates():
    """IBM's client spends most of the loading of a device on converting the same dates again and again."""
    from dateutil import parser
    from qiskit_ibm_runtime.utils import converters

    to_local = converters.utc_to_local
    known = cache(lambda date, _zone: to_local(date))  # Equal times in two zones give different answers.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "isoparse", cache(parser.isoparse))
        patch.setattr(converters, "utc_to_local", lambda date: known(date, id(getattr(date, "tzinfo", None))))
        yield


@pytest.fixture
def undrawn(monkeypatch):
    """Skip the drawing of figures, which takes longer than these small runs."""
    monkeypatch.setattr("qiskit_symorg.reporting.page._drawn", lambda _: (b"", b""))


@pytest.fixture
def unplotted(undrawn, monkeypatch):
    """Leave the figures of a run's report empty too, where other tests plot a run of the same kind."""
    blank = mock.MagicMock()

    def new_figure(_, columns=1, rows=1, **__):
        return blank, [blank] * columns * rows

    monkeypatch.setattr("qiskit_symorg.reporting.report.new_figure", new_figure)
    monkeypatch.setattr("qiskit_symorg.reporting.report.plots", blank)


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
