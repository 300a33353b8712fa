"""Which detections have been taken in already."""

from functools import lru_cache

from reid.intake.checks import Checked
from reid.settings import Settings
from reid.store import Store

BUCKET_S = 20
OPEN_BUCKETS = 4096


class Seen:
    """Digests, filed by camera and time: a duplicate has its original's time, so one short bucket is searched."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._table = store.table("seen", bytearray, settings.keep_sightings)
        self._bucket = lru_cache(OPEN_BUCKETS)(lambda key: self._table.get(key) or bytearray())

    def __contains__(self, detection: Checked) -> bool:
        return _mark(detection) in self._bucket(_key(detection))

    def add(self, detection: Checked) -> None:
        key = _key(detection)
        bucket = self._bucket(key)
        bucket += _mark(detection)
        self._table.put(key, bucket)


def _key(detection: Checked) -> str:
    return f"{detection.site!r} {detection.camera!r} {detection.time // BUCKET_S:.0f}"


def _mark(detection: Checked) -> bytes:
    return detection.digest[:7]
