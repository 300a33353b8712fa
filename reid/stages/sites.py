"""Handing each event to its site."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from reid.events import End, Event, Tick
from reid.messages import Rejected
from reid.model import Model
from reid.settings import Settings
from reid.site.follower import SiteFollower
from reid.store import Store

Follower = TypeVar("Follower", bound=SiteFollower[Any])


def table_prefix(stage: str, site: str) -> str:
    return f"{stage}/{site!r}"


class Sites(Generic[Follower]):
    """Nothing is shared between sites, so nothing can be linked across them."""

    def __init__(
        self, stage: str, settings: Settings, store: Store, follow: Callable[[str, Settings, Store, str], Follower]
    ) -> None:
        self._limit = settings.max_sites
        self._follow: Callable[[str], Follower] = lambda site: follow(site, settings, store, table_prefix(stage, site))
        self._names = store.table(f"{stage}/sites", bool)
        self.followers = {site: self._follow(site) for site in self._names.keys()}  # noqa: SIM118

    def handle(self, events: Sequence[Event | Model]) -> list[Any]:
        outputs: list[Any] = []
        for event in events:
            if isinstance(event, Tick | End):
                followers = list(self.followers.values())
            elif event.site in self.followers or self._add(event.site):
                followers = [self.followers[event.site]]
            else:
                detail = f"the worker has {self._limit} sites already; see `max_sites`"
                outputs.append(Rejected("a model" if isinstance(event, Model) else event.origin, "limit", detail))
                continue
            for follower in followers:
                follower.handle(event)
                if follower.outputs:
                    outputs += follower.outputs
                    follower.outputs.clear()
        return outputs

    def _add(self, site: str) -> bool:
        if len(self.followers) >= self._limit:
            return False
        self._names.put(site, True)
        self.followers = dict(sorted((self.followers | {site: self._follow(site)}).items()))
        return True
