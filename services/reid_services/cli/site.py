"""Commands that act on one site: in a state folder with --state, and otherwise on Kafka."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, confirm, echo

from reid.errors import ReidError
from reid_services.cli.options import Bootstrap, Config, Prefix

if TYPE_CHECKING:
    from reid_services.control import FolderControl, KafkaControl
    from reid_services.settings import ServiceSettings

State = Annotated[Path | None, Option(metavar="DIR", help="The folder of an embedded worker. Default: use Kafka.")]
Site = Annotated[str, Option(metavar="NAME")]


def forget(
    identity: Annotated[str, Argument(help="As in the links.")],
    state: State = None,
    site: Site = "default",
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Erase a person from the gallery, labels, console and state, and publish the fact."""
    from reid.linking.register import count_members
    from reid.messages import Command
    from reid.stages.sites import table_prefix

    _, control = _open(state, bootstrap, prefix, config)
    with control.read("matcher", site) as store:
        count = count_members(store, table_prefix("matcher", site), identity)
    if not count:
        raise ReidError(f"site {site!r} has no identity {identity!r}: it was merged, has expired, or is forgotten")
    control.order(Command("forget", site, identity))
    echo(f"forgot {identity}: {count} sightings", err=True)


def pin(
    model: Annotated[int | None, Argument(help="A model's number. Default: the one in use.")] = None,
    state: State = None,
    site: Site = "default",
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Hold a site to one model, or take it back to an earlier one. Learning goes on behind it."""
    from reid.learning.history import History
    from reid.messages import Command
    from reid.stages.sites import table_prefix

    _, control = _open(state, bootstrap, prefix, config)
    with control.read("trainer", site) as store:
        history = History(store, table_prefix("trainer", site))
        if (history.latest() if model is None else history.get(model)) is None:
            raise ReidError(f"site {site!r} has no model yet")
    control.order(Command("pin", site, model=model))
    echo(f"site {site!r} is pinned", err=True)


def unpin(
    state: State = None,
    site: Site = "default",
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Let a pinned site take up new models again."""
    from reid.messages import Command

    _open(state, bootstrap, prefix, config)[1].order(Command("unpin", site))
    echo(f"site {site!r} follows its latest model", err=True)


def reset(
    state: State = None,
    site: Site = "default",
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Drop a site's gallery and learning, such as before a change of network. Its links and labels stay."""
    from reid.messages import Command

    _, control = _open(state, bootstrap, prefix, config)
    if not yes:
        confirm(f"Drop all that site {site!r} has learned?", abort=True, err=True)
    control.order(Command("reset", site))
    echo(f"site {site!r} starts afresh", err=True)


def backup(
    file: Path,
    state: State = None,
    site: Site = "default",
    prior: Annotated[bool, Option("--as-prior", help="Write the statistics alone, as another site's `prior`.")] = False,
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Save what a site has learned. The worker may be running."""
    from reid.learning.backup import export_statistics, save_backup

    settings, control = _open(state, bootstrap, prefix, config)
    with control.read("trainer", site) as store:
        if prior:
            export_statistics(store, site, settings).save(file)
        else:
            save_backup(store, site, file)
    echo(f"wrote {file}", err=True)


def restore(
    file: Path,
    state: State = None,
    site: Site = "default",
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Replace what a site has learned with a backup. Stop the worker, or on Kafka the trainers, first."""
    _open(state, bootstrap, prefix, config)[1].restore(site, file)
    echo(f"restored site {site!r}", err=True)


def _open(
    state: Path | None, bootstrap: str | None, prefix: str | None, config: Path | None
) -> "tuple[ServiceSettings, FolderControl | KafkaControl]":
    from reid_services.control import FolderControl, KafkaControl
    from reid_services.settings import load_settings

    if state and (bootstrap or prefix):
        raise ReidError("give --state for an embedded worker, or --bootstrap and --prefix for Kafka, but not both")
    settings = load_settings(config, bootstrap=bootstrap, prefix=prefix)
    return settings, FolderControl(settings, state) if state else KafkaControl(settings)
