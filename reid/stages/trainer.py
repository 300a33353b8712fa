"""The learning stage: a site's events in, numbered models out."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from reid.events import Event
from reid.learning.site import SiteTrainer
from reid.messages import Rejected
from reid.metric.storage import SiteModel
from reid.model import Model
from reid.settings import Settings
from reid.stages.sites import Sites
from reid.store import Store


class Trainer:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.counts: Counter[str] = Counter()  # Of fits and refused_models.
        prior = SiteModel.load(settings.prior) if settings.prior else None
        self.sites = Sites("trainer", settings, store, partial(SiteTrainer, prior=prior, counts=self.counts))

    def handle(self, events: Sequence[Event]) -> list[Model | Rejected]:
        """The matcher sees the same events, so what both would reject is left for it to report."""
        outputs = self.sites.handle(events)
        return [output for output in outputs if isinstance(output, Model) or output.reason == "command"]
