"""Each camera's running mean look."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from reid.arrays import Floats
from reid.model.lens import CameraMeans
from reid.store import Store

HALF_LIFE = 150  # In the camera's own sightings, so that the mean follows the light.
SITE_TRUST = 5.0  # A camera's first few people say more about themselves than about it.


class Mean(Struct, array_like=True):
    weight: float
    mean: np.ndarray


class Cameras:
    def __init__(self, store: Store, name: str) -> None:
        self._table = store.table(f"{name}/means", Mean)
        self._means = dict(self._table.items())

    def add(self, looks: Floats, cameras: list[str], weights: Floats) -> None:
        names = np.array(cameras, object)
        for camera in dict.fromkeys(cameras):
            own, weight = looks[names == camera], weights[names == camera]
            old = self._means.get(camera) or Mean(0.0, np.zeros(looks.shape[1]))
            kept = old.weight * 0.5 ** (weight.sum() / HALF_LIFE)
            mean = (kept * old.mean + weight @ own) / (kept + weight.sum())
            self._means[camera] = Mean(float(kept + weight.sum()), mean.astype(np.float32))
            self._table.put(camera, self._means[camera])

    def means(self, prior: Floats | None, cameras: Iterable[str] | None = None) -> CameraMeans | None:
        """Of these cameras, or of all."""
        parts = [self._means[camera] for camera in sorted(self._means)]
        parts += [] if prior is None else [Mean(SITE_TRUST, prior)]
        if not parts:
            return None
        site = np.average([part.mean for part in parts], axis=0, weights=[part.weight for part in parts])
        # James-Stein: of a few looks' mean, keep only what chance does not explain. A look's length is about 1.
        count, square = sum(part.weight for part in parts), max(float(site @ site), 1e-9)
        kept = max(1 - max(1 - square, 0) / (max(count - 1, 1) * square), 0)
        shrunk = {
            camera: (kept * site + (own.mean - site) * own.weight / (own.weight + SITE_TRUST)).astype(np.float16)
            for camera in sorted(cameras or self._means)
            if (own := self._means.get(camera))
        }
        return CameraMeans((kept * site).astype(np.float16), shrunk)

    def clear(self) -> None:
        self._table.clear()
        self._means.clear()
