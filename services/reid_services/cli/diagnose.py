"""`reid diagnose`: does the Gaussian-Laplace assumption hold on this data?"""

import json
from typing import Annotated

import typer
from typer import Option

from reid_services.cli.evaluate import AsJson, Plots, print_table
from reid_services.cli.fit import Data, Features, warn
from reid_services.cli.options import Config, Device, Network, Weights


def diagnose(
    data: Data,
    learned: Annotated[bool, Option("--learned", help="Test the learned directions instead of the features.")] = False,
    dimensions: Annotated[int, Option(min=1, metavar="N", help="How many features to test, picked at random.")] = 128,
    as_json: AsJson = False,
    plots: Plots = None,
    features: Features = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Test whether positive pairs' differences are Laplace and negative pairs' Gaussian, as GL assumes."""
    from reid.evaluation.crops import CropReader
    from reid.evaluation.diagnosis import fit_candidates, pair_differences, verdict
    from reid.evaluation.plots import plot_histograms, plot_maps
    from reid.evaluation.readers import read_dataset
    from reid_services.settings import load_settings

    reader = CropReader(load_settings(config, network=network, device=device, weights=weights), features, skip=warn)
    differences = pair_differences(read_dataset(data, reader).levelled(), learned)
    fits = fit_candidates(differences, dimensions)
    holds, sentence = verdict(fits)
    tables = {kind: {name: fit._asdict() for name, fit in table.items()} for kind, table in fits.items()}
    if as_json:
        typer.echo(json.dumps({"holds": holds, "verdict": sentence, "fits": tables}))
    else:
        for kind, table in tables.items():
            print_table(kind, table)
        typer.echo(sentence)
    if plots:
        plot_histograms(differences, plots / "histograms.png")
        plot_maps(differences, plots / "maps.png")
