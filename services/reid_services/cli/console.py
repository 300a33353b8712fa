"""`reid console` and `reid access`: the operators' page, and who may use it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, echo

from reid.errors import ReidError
from reid_services.cli.options import Config, Device, MinProbability, Network, Port, Prefix, Weights

if TYPE_CHECKING:
    from reid_services.console.desk import Desk

access = Typer(help="Let people and programs into the console.", no_args_is_help=True)


class Roles(StrEnum):
    viewer = "viewer"
    operator = "operator"
    admin = "admin"


Name = Annotated[str, Argument(help="As the audit log and the labels will show it.")]
Role = Annotated[Roles, Option()]
State = Annotated[Path | None, Option(metavar="DIR", help="An embedded state. Default: the console of `reid serve`.")]


def console(
    state: Annotated[Path, Option(metavar="DIR", help="A folder that `reid run --state` made.")],
    port: Port = None,
    config: Config = None,
    min_probability: MinProbability = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
) -> None:
    """Serve the operators' page over an embedded state, beside its worker or alone."""
    from reid_services.console.embedded import open_console
    from reid_services.settings import load_settings

    settings = load_settings(
        config, console_port=port, min_probability=min_probability, network=network, device=device, weights=weights
    )
    with open_console(settings, state) as (_, attendant, _):
        attendant.attend_until_stopped("Press Ctrl+C to stop.\n")


@access.command()
def link(
    name: Name, role: Role = Roles.operator, state: State = None, prefix: Prefix = None, config: Config = None
) -> None:
    """Print a link that signs one person in. It works once, within an hour."""
    from reid_services.console.desk import sign_in_link

    with _desk(state, prefix, config, name) as desk:
        if (url := desk.last_address()) is None:
            raise ReidError("the console has never run here, so its address is unknown; start it first")
        desk.audit("(command line)", "grant", to=name, kind="link", role=role.value)
        echo(sign_in_link(desk, url, name, role.value))


@access.command()
def token(
    name: Name,
    role: Role = Roles.viewer,
    days: Annotated[int, Option(metavar="N", min=1, max=3650, help="Until it expires.")] = 365,
    state: State = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Print a token for a program, which sends it as `Authorization: Bearer TOKEN`. It is shown only now."""
    with _desk(state, prefix, config, name) as desk:
        desk.audit("(command line)", "grant", to=name, kind="token", role=role.value)
        echo(desk.grant("token", name, role.value, days * 86400))


@access.command("list")
def list_grants(state: State = None, prefix: Prefix = None, config: Config = None) -> None:
    """List the links, sessions and tokens that are valid."""
    from reid.times import write_time

    with _desk(state, prefix, config) as desk:
        for kind, name, role, expires in desk.grants():
            echo(f"{name}\t{role}\t{kind}\tuntil {write_time(expires)}")


@access.command()
def revoke(name: Name, state: State = None, prefix: Prefix = None, config: Config = None) -> None:
    """End every link, session and token of a name, at once."""
    with _desk(state, prefix, config, name) as desk:
        if not (count := desk.revoke(name)):
            raise ReidError(f"nobody is called {name!r}; see `reid access list`")
        desk.audit("(command line)", "revoke", of=name)
        echo(f"revoked {count}")


@contextmanager
def _desk(state: Path | None, prefix: str | None, config: Path | None, name: str = "-") -> Iterator["Desk"]:
    from reid_services.console.desk import MAX_NAME, Desk, kafka_folder
    from reid_services.embedded.folder import DATABASE
    from reid_services.settings import load_settings

    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise ReidError(f"a name is 1 to {MAX_NAME} printable characters")
    folder = state or kafka_folder(load_settings(config, prefix=prefix))
    if not (folder / DATABASE).exists():
        raise ReidError(f"there is no console in {folder}: give --state DIR, or the settings that `reid serve` has")
    with closing(Desk(folder)) as desk:
        yield desk
