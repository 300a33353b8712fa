"""Frigate's pictures, from its HTTP API, with nothing drawn on them."""

import ssl
from urllib.parse import quote

import cv2
import httpx
import numpy as np

from reid.arrays import Picture
from reid.errors import ReidError, UnusableError
from reid_services.settings import ServiceSettings

TIMEOUT_S = 5
MAX_PICTURE_BYTES = 64 * 2**20
# Each overrides a camera's own snapshot settings. A height of 0 keeps the size that boxes are measured in.
PLAIN = {"bbox": 0, "timestamp": 0, "crop": 0, "height": 0, "quality": 95}


class FrigateApi:
    def __init__(self, url: str, settings: ServiceSettings, tls: ssl.SSLContext) -> None:
        """Fails unless Frigate answers and lets us in."""
        self._login = settings.frigate_username and {
            "user": settings.frigate_username,
            "password": settings.frigate_password,
        }
        try:
            # These are pictures of people, so they go through no proxy that the environment happens to name.
            base = url.rstrip("/").removesuffix("/api") + "/api/"
            self._client = httpx.Client(base_url=base, verify=tls, timeout=TIMEOUT_S, trust_env=False)
            if self._get("version") is None:
                raise UnusableError("picture", "it has no /api/version")
        except (UnusableError, httpx.InvalidURL) as error:
            raise ReidError(f"cannot use Frigate at --frigate-url: {error}") from None

    def current_snapshot(self, event: str, taken: float, *, prompt: bool) -> Picture | None:
        """The frame that was taken at that time, unless Frigate has found a better one since or ended the event.

        Where Frigate does not say which frame it sent, only a `prompt` request is trusted.
        """
        if not (answer := self._get(f"events/{quote(event, safe='')}/snapshot.jpg", PLAIN)):
            return None
        data, headers = answer
        if "max-age" in headers.get("Cache-Control", ""):  # An ended event's saved picture may be drawn on, or cut.
            return None
        try:
            right = abs(float(headers["X-Frame-Time"]) - taken) < 0.001
        except (KeyError, ValueError):
            right = prompt
        return _decode(data) if right else None

    def saved_snapshot(self, event: str) -> Picture | None:
        """Of an event that has ended. Frigate has one only where snapshots are enabled; before 0.17 it is a PNG."""
        for suffix in ("webp", "png"):
            if answer := self._get(f"events/{quote(event, safe='')}/snapshot-clean.{suffix}"):
                return _decode(answer[0])
        return None

    def _get(self, path: str, query: dict[str, int] | None = None) -> tuple[bytes, httpx.Headers] | None:
        """None if there is no such thing."""
        try:
            status, data, headers = self._request(path, query)
            if status == httpx.codes.UNAUTHORIZED and self._login:
                self._client.post("login", json=self._login)  # It sets a cookie, which expires.
                status, data, headers = self._request(path, query)
        except httpx.HTTPError as error:
            raise UnusableError("picture", f"Frigate's API did not answer ({error})") from None
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise UnusableError("picture", "Frigate refused us; check frigate_username and REID_FRIGATE_PASSWORD")
        if status not in (httpx.codes.OK, httpx.codes.NOT_FOUND):
            raise UnusableError("picture", f"Frigate's API answered with status {status}")
        return (data, headers) if status == httpx.codes.OK else None

    def _request(self, path: str, query: dict[str, int] | None) -> tuple[int, bytes, httpx.Headers]:
        data = bytearray()
        with self._client.stream("GET", path, params=query) as response:
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_PICTURE_BYTES:
                    raise UnusableError("size", f"Frigate's answer is over {MAX_PICTURE_BYTES // 2**20} MiB")
        return response.status_code, bytes(data), response.headers


def _decode(data: bytes) -> Picture:
    frame = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if frame is None:
        raise UnusableError("picture", "Frigate's snapshot is not a picture")
    return np.asarray(frame, np.uint8)
