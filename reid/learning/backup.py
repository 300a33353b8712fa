"""A site's learning, taken out of the trainer's store and put back. It holds sums and means, and no sighting."""

from pathlib import Path

import msgspec
from msgspec import Struct, structs

from reid.errors import ReidError
from reid.learning.cameras import Cameras, Mean
from reid.learning.history import History
from reid.learning.mixture import Mixture
from reid.learning.schedule import Schedule
from reid.learning.statistics import Settled, SiteSums
from reid.learning.traffic import Traffic
from reid.metric.storage import SiteModel
from reid.model import Model
from reid.settings import Settings
from reid.site.front import Front
from reid.stages.sites import table_prefix
from reid.store import FORMAT, Store, decode, encode


class Backup(Struct):
    format: int
    model: Model
    sightings: int
    sums: dict[str, Settled]
    means: dict[str, Mean]
    traffic: Traffic
    mixture: Mixture


def export_statistics(store: Store, site: str, settings: Settings) -> SiteModel:
    """What another site can start from, as its `prior`."""
    name, model = table_prefix("trainer", site), _latest(store, site)
    mean = model.lens.means.site.astype("float32")
    statistics = SiteSums(settings, store, name).statistics(len(mean), settle=False)
    if statistics is None or not statistics.pairs:
        raise ReidError(f"site {site!r} has no matching pairs yet, so there is nothing to export")
    scorer = model.lens.scorer
    return SiteModel(
        model.space, statistics._replace(mean=mean), scorer.from_arrays(scorer.to_arrays() | {"mean": mean})
    )


def save_backup(store: Store, site: str, path: Path) -> None:
    """The store must not be flushed afterwards: its waiting rows are settled for the backup's sake."""
    name, model = table_prefix("trainer", site), _latest(store, site)
    SiteSums(Settings(), store, name).statistics(len(model.lens.means.site), settle=True)
    backup = Backup(
        FORMAT,
        model,
        (store.table(f"{name}/schedule", Schedule).get("") or Schedule()).studied,
        dict(store.table(f"{name}/sums", Settled).items()),
        dict(store.table(f"{name}/means", Mean).items()),
        store.table(f"{name}/traffic", Traffic).get("") or Traffic(),
        store.table(f"{name}/mixture", Mixture).get("") or Mixture(),
    )
    draft = path.with_name(path.name + ".draft")  # An earlier backup stays whole if this one fails.
    draft.write_bytes(encode(backup))
    draft.replace(path)


def restore_backup(store: Store, site: str, path: Path) -> None:
    """The trainer must be stopped. It publishes the model when it next hears from the site."""
    try:
        backup: Backup = decode(path.read_bytes(), Backup)
    except msgspec.DecodeError as error:
        raise ReidError(f"{path} is damaged, or is not from `reid backup`: {error}") from None
    if backup.format > FORMAT:
        raise ReidError(f"{path} has format {backup.format}, and this release reads up to {FORMAT}")
    name = table_prefix("trainer", site)
    front = store.table(f"{name}/front", Front).get("")
    if front and front.space not in (None, backup.model.space):
        raise ReidError(f"{path} is for the embedding space {backup.model.space}, but the site works in {front.space}")

    schedules = store.table(f"{name}/schedule", Schedule)
    version = max((schedules.get("") or Schedule()).version, backup.model.version) + 1
    schedules.put("", Schedule(version, studied=backup.sightings, fitted=backup.sightings, restored=True))
    lens = structs.replace(backup.model.lens, version=version)
    History(store, name).add(structs.replace(backup.model, site=site, version=version, lens=lens))
    SiteSums(Settings(), store, name).clear()
    Cameras(store, name).clear()
    for kind, settled in backup.sums.items():
        store.table(f"{name}/sums", Settled).put(kind, settled)
    for camera, mean in backup.means.items():
        store.table(f"{name}/means", Mean).put(camera, mean)
    store.table(f"{name}/traffic", Traffic).put("", backup.traffic)
    store.table(f"{name}/mixture", Mixture).put("", backup.mixture)


def _latest(store: Store, site: str) -> Model:
    model = History(store, table_prefix("trainer", site)).latest()
    if model is None:
        raise ReidError(f"site {site!r} has learned nothing yet; is that its name?")
    return model
