"""What the MCP server and the console both need in order to listen safely."""

from __future__ import annotations

import errno
import hashlib
import ipaddress
import secrets
import socket
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from ferrule.errors import UsageError

_SHORTEST_TOKEN = 20


class Gate:
    """Who may come in, under which host names, and from which pages.

    Args:
        tokens: By name. A token stands for one name, so nobody chooses who they are.
        hosts: The names under which the server is reached, besides loopback's.
        origins: The web pages that may call it, besides its own.
    """

    def __init__(self, tokens: Mapping[str, str], hosts: Iterable[str] = (), origins: Iterable[str] = ()) -> None:
        self._names: dict[bytes, str] = {}
        for name, token in tokens.items():
            if len(token) < _SHORTEST_TOKEN or not token.isascii():
                advice = "as `openssl rand -hex 16` gives"
                raise UsageError(f"The token of {name} needs {_SHORTEST_TOKEN} ASCII characters or more, {advice}.")
            if (other := self._names.setdefault(hashed(token), name)) != name:
                raise UsageError(f"{other} and {name} have the same token. Each needs their own.")
        self._hosts = set(map(_host_name, hosts)) - {""}
        self._origins = {origin.lower().removesuffix("/") for origin in origins}

    def name_of(self, token: str) -> str | None:
        return self._names.get(hashed(token.strip()))

    def knows_host(self, host: str) -> bool:
        """Any other name may be a stranger's that was pointed at this machine. A tunnel may change the port."""
        return (name := _host_name(host)) in self._hosts or is_loopback(name)

    def knows_origin(self, origin: str | None, host: str) -> bool:
        """Against pages that the user merely has open. Programs other than browsers send none."""
        return origin is None or origin.lower() in (f"http://{host.lower()}", *self._origins)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket that takes connections, and its URL."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UsageError(f"Port {port} is in use. Give another with --port, or 0 for any.") from None
        raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror or error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a body waits 40 ms behind its head.
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def new_token() -> str:
    return secrets.token_urlsafe(24)


def hashed(secret: str) -> bytes:
    """Secrets are looked up by their hash, so the time that takes says nothing about them."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _host_name(host: str) -> str:
    """Without its port."""
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
