"""`reid evaluate`: the papers' protocols."""

import json
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from reid.errors import ReidError
from reid_services.cli.fit import Features
from reid_services.cli.options import Config, Device, Network, Weights

AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Plots = Annotated[Path | None, Option(metavar="DIR", help="Write plots into this folder.")]


class Protocol(StrEnum):
    market = "market"
    viper = "viper"
    pairs = "pairs"


def evaluate(
    protocol: Protocol,
    data: Annotated[Path, Argument(help="The data set as distributed; for pairs also a CSV or a NumPy .npz.")],
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Only this method; may be repeated.")] = None,
    as_json: AsJson = False,
    plots: Plots = None,
    distances: Annotated[
        Path | None, Option(metavar="FILE.npy", help="market: save GL's query-by-gallery matrix.")
    ] = None,
    splits: Annotated[
        Path | None, Option(metavar="FILE.mat", help="viper: the published splits, in place of ten seeded ones.")
    ] = None,
    features: Features = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Score every method on Market-1501, on VIPeR, or on pairs by LFW's ten folds."""
    import numpy as np

    from reid.arrays import Floats
    from reid.evaluation import protocols
    from reid.evaluation.crops import CropReader, read_viper
    from reid.evaluation.methods import NAMES, check_names
    from reid.evaluation.plots import plot_cmc, plot_roc
    from reid.evaluation.readers import read_dataset
    from reid_services.settings import load_settings

    names = list(dict.fromkeys(method or NAMES))
    check_names(names)
    if distances and not (protocol is Protocol.market and "gl" in names and distances.parent.is_dir()):
        raise ReidError("--distances needs the market protocol, the method gl, and a file in a folder that exists")
    if splits and protocol is not Protocol.viper:
        raise ReidError("--splits is for the viper protocol")
    reader = CropReader(load_settings(config, network=network, device=device, weights=weights), features)

    def keep(name: str, matrix: Floats) -> None:
        if distances and name == "gl":
            np.save(distances, matrix)

    if protocol is Protocol.pairs:
        verified = protocols.verify_methods(read_dataset(data, reader), names)
        _report({name: result.figures() for name, result in verified.items()}, as_json)
        if plots:
            plot_roc(verified, plots / "roc.png")
        return
    if protocol is Protocol.market:
        parts = [protocols.read_market(data, reader)]
    else:
        parts = protocols.viper_splits(read_viper(data, reader), splits)
    ranked = protocols.rank_methods(parts, names, keep)
    _report({name: ranking.figures() for name, ranking in ranked.items()}, as_json)
    if plots:
        plot_cmc(ranked, plots / "cmc.png")


def print_table(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, justify="right") for name in next(iter(rows.values()))]
    table = Table(title, *columns, box=box.SIMPLE_HEAD)
    for name, figures in rows.items():
        table.add_row(name, *(f"{value:.2f}" for value in figures.values()))
    Console().print(table)


def _report(rows: Mapping[str, Mapping[str, float]], as_json: bool) -> None:
    if as_json:
        typer.echo(
            json.dumps({name: {key: round(value, 2) for key, value in row.items()} for name, row in rows.items()})
        )
    else:
        print_table("method", rows)
