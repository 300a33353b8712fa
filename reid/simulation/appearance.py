"""What a simulated camera sends of a figure, frame by frame: a crop, or a made-up network's vector."""

import base64
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from reid.arrays import Floats, Picture
from reid.evaluation.streams import Message
from reid.simulation.crops import photograph, random_scene
from reid.simulation.pedestrians import random_pedestrian
from reid.simulation.site import Site, Visit

_UNIFORM = ("front", "back", "hem", "sleeve_length", "bottom", "bottom_length", "skirt", "backpack", "handbag")
_TRAITS, _NUISANCES, _OUTFITS = 24, 16, 30


def encode_crop(picture: Picture) -> str:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 85))
    return base64.b64encode(jpeg.tobytes()).decode()


class Crops:
    """Drawn pedestrians, before each camera's own background and in its own light."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._scenes = [random_scene(site.random("scene", camera)) for camera in range(site.cameras)]
        model = random_pedestrian(site.random("uniform"))
        self._uniform = {part: getattr(model, part) for part in _UNIFORM}

    def frames(self, rng: Generator, visit: Visit, times: Sequence[float], heading: float) -> Iterator[Message]:
        site, scene = self._site, self._scenes[visit.camera]
        figure = random_pedestrian(site.random("looks", visit.figure))
        if visit.staff:
            figure = replace(figure, **self._uniform)
        for time in times:
            gain = scene.gain * (1 - site.dusk(time) * np.array((0.6, 0.8, 0.95)))
            lit = replace(scene, gain=gain)
            if site.is_grey(visit.camera, time):
                lit = replace(scene, gain=np.full(3, gain.mean()), saturation=0)
            if visit.still:
                picture = photograph(site.random("spot", visit.figure), lit, figure)
                picture = picture.clip(0, 252) + rng.integers(4, size=(*picture.shape[:2], 1), dtype=np.uint8)
            else:
                picture = photograph(rng, lit, figure, heading + rng.normal(0, 0.2), stride=5.5 * time)
            yield {"crop": encode_crop(picture)}


class Vectors:
    """A person's traits, under stronger nuisances from camera, view, pass and frame that a site can learn to ignore."""

    def __init__(self, site: Site, width: int) -> None:
        rng = site.random("network")
        self._site = site
        self._mixing = rng.normal(0, width**-0.5, (_TRAITS + 2 * _NUISANCES, width))
        self._centres = rng.normal(0, width**-0.5, width) * 8 + rng.normal(0, width**-0.5, (site.cameras, width)) * 3.5
        self._dusk, self._grey = rng.normal(0, width**-0.5, (2, width)) * 6
        self._outfits = rng.standard_normal((_OUTFITS + 1, _TRAITS))  # The last is the uniform.

    def frames(self, rng: Generator, visit: Visit, times: Sequence[float], heading: float) -> Iterator[Message]:
        site, width = self._site, self._mixing.shape[1]
        traits = self._traits(visit, heading)
        of_pass = np.concatenate(
            [rng.normal(0, 0.4 * site.difficulty, _TRAITS), rng.normal(0, np.repeat((0.4, 0.9), _NUISANCES))]
        )
        of_pass[-2:] += 2 * math.cos(heading), 2 * math.sin(heading)
        if visit.still:
            of_pass[:] = 0
        jitter = np.repeat((0.3 * site.difficulty, 1.1, 0.3), (_TRAITS, _NUISANCES, _NUISANCES))
        liveliness = 0.1 if visit.still else 1
        for time in times:
            latent = of_pass + liveliness * jitter * rng.standard_normal(jitter.size)
            vector = self._centres[visit.camera] + site.dusk(time) * self._dusk
            latent[:_TRAITS] += traits
            if site.is_grey(visit.camera, time):
                latent[: _TRAITS // 2] = 0  # Half of the traits are colours.
                vector += self._grey
            vector += latent @ self._mixing + rng.normal(0, liveliness * 2 * width**-0.5, width)
            yield {"embedding": vector.round(4).tolist()}

    def _traits(self, visit: Visit, heading: float) -> Floats:
        """A few outfits are far commoner than the rest, and each side of a person looks a little different."""
        rng = self._site.random("looks", visit.figure)
        outfit, own = int(_OUTFITS * rng.random() ** 2), rng.standard_normal((3, _TRAITS))
        personal: Floats = np.array((1, 0.3 * math.cos(heading), 0.3 * math.sin(heading))) @ own
        if visit.staff:
            return np.asarray(self._outfits[-1] + 0.3 * personal)
        return np.asarray(0.65 * self._outfits[outfit] + 0.75 * personal)
