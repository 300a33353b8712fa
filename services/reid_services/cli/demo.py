"""`reid demo`: the whole product on a simulated site."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from reid_services.cli.options import Config, Device, MinProbability, Network, Port, Weights

FOLDER = Path("reid-demo")


def demo(
    console: Annotated[
        bool | None, Option(help="Then play the site live in the console. Default: at a terminal.", show_default=False)
    ] = None,
    port: Port = None,
    config: Config = None,
    min_probability: MinProbability = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
) -> None:
    """Link the people of a simulated site, with no broker. The results go in ./reid-demo."""
    from reid_services.demo.play import play
    from reid_services.settings import load_settings

    settings = load_settings(
        config, console_port=port, min_probability=min_probability, network=network, device=device, weights=weights
    )
    if not (sys.stdin.isatty() and sys.stdout.isatty() if console is None else console):
        play(settings, FOLDER, None)
        return

    from reid_services.console.embedded import state_folder
    from reid_services.demo.live import play_live

    with state_folder(None) as state:
        if play(settings, FOLDER, state):
            play_live(settings, state)
