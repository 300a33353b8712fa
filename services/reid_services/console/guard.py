"""Who is asking, and whether the request may go any further."""

import hashlib
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from reid.errors import ReidError
from reid_services.console.core import Console
from reid_services.console.desk import MAX_NAME, Role, User

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
SIGN_IN = "/sign-in"
# Another site's page cannot add a header to a request without our leave, which is never given.
OWN_PAGE_HEADER = "X-Requested-With"


class Guard:
    def __init__(self, console: Console) -> None:
        self._console, settings = console, console.settings
        self._hosts = {*LOOPBACK_NAMES, settings.console_host.lower(), urlsplit(settings.console_url or "").hostname}
        self._hosts -= {None, "0.0.0.0", "::"}
        self._proxies = _networks(settings.console_proxy or "")
        self._groups: dict[Role, set[str]] = {
            "admin": _items(settings.console_admins),
            "operator": _items(settings.console_operators),
            "viewer": _items(settings.console_viewers),
        }
        # Browsers share cookies between the ports of a host, so each console needs a name of its own.
        self.cookie = f"reid_{hashlib.sha256(bytes(console.folder.resolve())).hexdigest()[:8]}"

    def admit(self, request: Request) -> User | None:
        """None only on the way to sign in."""
        self._check_host(request)
        if request.scope["path"] == SIGN_IN:
            return None
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (program := self._console.desk.recognise("token", token.strip())):
            return program
        user = self._from_proxy(request) or self._console.desk.recognise(
            "session", request.cookies.get(self.cookie, "")
        )
        if user is None:
            raise HTTPException(401, "You are not signed in.", {"WWW-Authenticate": "Bearer"})
        self._check_origin(request)
        return user

    def _check_host(self, request: Request) -> None:
        """A foreign name that resolves to this machine would make another site's scripts look like ours."""
        try:
            host = urlsplit(f"//{request.headers.get('host', '')}").hostname
        except ValueError:
            host = None
        if host not in self._hosts:
            raise HTTPException(400, "The console does not answer to this host name. Set `console_url` to its address.")

    def _check_origin(self, request: Request) -> None:
        reads = request.method in ("GET", "HEAD")
        foreign = request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        follows_link = reads and request.headers.get("sec-fetch-mode") == "navigate"
        if foreign and (not follows_link or request.scope["path"].startswith("/api/")):
            raise HTTPException(403, "The request came from another site.")
        if not reads and OWN_PAGE_HEADER not in request.headers:
            raise HTTPException(403, f"A request that changes something needs a token, or {OWN_PAGE_HEADER}.")

    def _from_proxy(self, request: Request) -> User | None:
        settings = self._console.settings
        if not (self._proxies and request.client and self._is_proxy(request.client.host)):
            return None
        names, groups = (
            request.headers.getlist(name) for name in (settings.console_name_header, settings.console_role_header)
        )
        if not any(names):
            return None
        if len(names) > 1 or len(groups) > 1:
            raise HTTPException(403, "The proxy sent a name or a role twice. It must replace those headers.")
        name, given = _text(names[0])[:MAX_NAME], _items(_text("".join(groups)))
        role = next((role for role, wanted in self._groups.items() if given & wanted), None)
        if role is None:
            raise HTTPException(403, "Your account is in no group that has a role here.")
        return User(name, role, f"proxy {name}")

    def _is_proxy(self, host: str) -> bool:
        address = ip_address(host)
        return any((getattr(address, "ipv4_mapped", None) or address) in network for network in self._proxies)


def _text(header: str) -> str:
    return header.encode("latin-1").decode(errors="replace")


def _items(text: str) -> set[str]:
    return {item.strip() for item in text.split(",")} - {""}


def _networks(text: str) -> list[IPv4Network | IPv6Network]:
    try:
        networks = [ip_network(item) for item in _items(text)]
    except ValueError as error:
        raise ReidError(f"bad setting: console_proxy takes addresses or networks, such as 10.0.0.7: {error}") from None
    if any(network.prefixlen == 0 for network in networks):
        raise ReidError(
            "bad setting: that console_proxy would let anybody name their own role; give the proxy's address"
        )
    return networks
