"""`reid demo`: the whole product on a simulated site."""

from pathlib import Path

from reid_services.cli.options import Config, MinProbability, Weights

FOLDER = Path("reid-demo")


def demo(config: Config = None, min_probability: MinProbability = None, weights: Weights = None) -> None:
    """Link the people of a simulated site, with no broker. The results go in ./reid-demo."""
    from reid_services.demo.play import play
    from reid_services.settings import load_settings

    play(load_settings(config, min_probability=min_probability, weights=weights), FOLDER, None)
