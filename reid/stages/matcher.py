"""The last stage: a site's events and models in, links out."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from reid.events import Event
from reid.linking.site import SiteMatcher
from reid.messages import Command, Link, Question, Rejected
from reid.model import Model
from reid.settings import Settings
from reid.stages.sites import Sites
from reid.store import Store


class CameraStatus(NamedTuple):
    camera: str
    offset: float  # Seconds to add to its clock to get the site's.
    silence: float


class SiteStatus(NamedTuple):
    site: str
    gallery: int
    model: int
    waiting_labels: int
    cameras: list[CameraStatus]


class Matcher:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.counts: Counter[str] = Counter()
        self._sites = Sites("matcher", settings, store, SiteMatcher)

    def handle(self, events: Sequence[Event | Model]) -> list[Link | Question | Command | Rejected]:
        """A model may come early: it waits for its time. A Command goes back to the stages as an Order."""
        return self._sites.handle(events)

    def status(self) -> list[SiteStatus]:
        return [
            SiteStatus(
                name,
                site.gallery_size(),
                site.model.version if site.model else 0,
                site.parking.count,
                [
                    CameraStatus(camera, clock.offset, max(site.now - clock.heard, 0.0))
                    for camera, clock in site.front.clock.cameras.items()
                ],
            )
            for name, site in self._sites.followers.items()
        ]
