"""Keeps the tests on this machine."""

import ipaddress
import socket

import pytest


def check_host(host):
    """Fail the test unless `host` is this machine. No `except Exception` swallows that failure."""
    name = host.decode() if isinstance(host, bytes) else host
    if name in (None, "", "localhost"):
        return
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        address = None
    if address is None or not (address.is_loopback or address.is_unspecified):
        pytest.fail(f"A test tried to reach {name}, which is not a loopback address.")


def guard_method(method):
    """Wrap a socket method whose last argument is an address."""

    def guarded(sock, *arguments):
        if sock.family in (socket.AF_INET, socket.AF_INET6):
            check_host(arguments[-1][0])
        return method(sock, *arguments)

    return guarded


def guard_lookup(lookup):
    def guarded(host, *arguments, **options):
        check_host(host)
        return lookup(host, *arguments, **options)

    return guarded


def install(patch):
    for name in ("connect", "connect_ex", "sendto"):
        patch.setattr(socket.socket, name, guard_method(getattr(socket.socket, name)))
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        patch.setattr(socket, name, guard_lookup(getattr(socket, name)))
