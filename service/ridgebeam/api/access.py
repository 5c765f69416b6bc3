"""Who may make which request."""

import ipaddress
from functools import lru_cache
from hmac import compare_digest

from ridgebeam.errors import Forbidden, InvalidInput, Unauthorized
from ridgebeam.settings import Settings

_PUBLIC = {"/", "/docs", "/openapi.json", "/health", "/ready", "/v2/health/live", "/v2/health/ready"}
# Any other request but GET and HEAD counts as a write, so a new route starts out closed to the read key.
_READING_POSTS = {"/predict", "/evaluate", "/explain", "/comparables", "/columns"}


def is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith(("/static/", "/docs/"))


def is_reading(method: str, path: str) -> bool:
    if method == "POST":
        return path in _READING_POSTS or (path.startswith("/v2/") and path.endswith("/infer"))
    return method in ("GET", "HEAD")


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"


@lru_cache(maxsize=64)
def _names_this_machine(host: bytes) -> bool:
    text = host.decode("latin-1")
    return _is_loopback(text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0])


def _is_cross_site(headers: dict[bytes, bytes]) -> bool:
    # The browser's own verdict comes first: it still holds where a proxy has rewritten Host.
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    hosts = headers.get(b"host"), headers.get(b"x-forwarded-host")
    return origin is not None and origin.partition(b"://")[2] not in hosts


class Access:
    def __init__(self, settings: Settings) -> None:
        """Refuses settings that would leave the store open to the network or to the read key."""
        self._api_key, self._read_key = (
            key.get_secret_value().strip().encode() if key else b""
            for key in (settings.api_key, settings.read_key)
        )
        if not self._api_key and not _is_loopback(settings.host):
            raise InvalidInput(
                "key_required",
                f"Listening on {settings.host!r} needs a key. Set one, and send it as a bearer token:"
                " export RIDGEBEAM_API_KEY=$(openssl rand -hex 32)",
            )
        if self._read_key and self._read_key == self._api_key:
            raise InvalidInput("invalid_setting", "RIDGEBEAM_READ_KEY must differ from RIDGEBEAM_API_KEY.")

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> None:
        if _is_cross_site(headers) and not (
            is_public(path) and headers.get(b"sec-fetch-mode") == b"navigate"
        ):
            raise Forbidden("cross_site", "Requests from another site's pages are refused.")
        if not (self._api_key or self._read_key):
            # A site can point its own name at 127.0.0.1, and its requests then count as same-origin.
            if not _names_this_machine(headers.get(b"host", b"localhost")):
                raise Forbidden("foreign_host", "Use localhost as the host name, or set RIDGEBEAM_API_KEY.")
        elif not is_public(path):
            self._check_key(method, path, headers.get(b"authorization", b""))

    def _check_key(self, method: str, path: str, authorization: bytes) -> None:
        key = authorization[7:].lstrip()
        if not key or authorization[:7].lower() != b"bearer ":
            raise Unauthorized("missing_key", "Send a key in the header 'Authorization: Bearer KEY'.")
        if compare_digest(key, self._api_key):
            return
        if not compare_digest(key, self._read_key):
            raise Unauthorized("wrong_key", "The key is not one of this server's keys.")
        if not is_reading(method, path):
            raise Forbidden("read_only_key", "The read key cannot change the store.")
