"""The guard is tried on stand-ins, so nothing is sent anywhere."""

import socket
from types import SimpleNamespace

import pytest

from tests.socket_guard import guard_lookup, guard_method

INTERNET_SOCKET = SimpleNamespace(family=socket.AF_INET)


@pytest.mark.parametrize("host", ["192.0.2.1", "2001:db8::1", "example.invalid", b"example.invalid"])
def test_other_hosts_fail_before_the_call(host):
    calls = []
    with pytest.raises(pytest.fail.Exception, match="not a loopback"):
        guard_method(lambda *arguments: calls.append(arguments))(INTERNET_SOCKET, (host, 443))
    with pytest.raises(pytest.fail.Exception, match="not a loopback"):
        guard_lookup(calls.append)(host)
    assert not calls


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_passes(host):
    assert guard_method(lambda _, address: address)(INTERNET_SOCKET, (host, 80)) == (host, 80)


def test_the_guard_is_on_in_every_test():
    assert {socket.socket.connect.__module__, socket.getaddrinfo.__module__} == {"tests.socket_guard"}
