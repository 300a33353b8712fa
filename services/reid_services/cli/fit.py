"""`reid fit`: learn a site's statistics and distance from labelled data."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from reid.errors import ReidError
from reid_services.cli.options import Config, Device, Network, Weights

Data = Annotated[Path, Argument(help="A folder of crops, a CSV of pairs, or a NumPy .npz of vectors.")]
Features = Annotated[Path | None, Option(metavar="DIR", help="Keep the crops' vectors here, for the next run.")]
warn = partial(typer.echo, err=True)


def fit(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model.")] = Path("model.safetensors"),
    prior: Annotated[Path | None, Option(metavar="FILE", help="Another site's model, to shrink toward.")] = None,
    prior_weight: Annotated[
        float | None, Option(metavar="W", help="From 0 (this site alone) to 1 (the prior alone).")
    ] = None,
    validation: Annotated[
        Path | None, Option(metavar="DATA", help="Other people of this site, who choose the weight and a threshold.")
    ] = None,
    distance: Annotated[str | None, Option(metavar="NAME", help="gl, kissme, joint-bayesian or cosine.")] = None,
    features: Features = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Learn a model from labelled crops or vectors, for a worker to start from or as another site's prior."""
    from reid.evaluation.crops import CropReader
    from reid.evaluation.readers import read_dataset
    from reid.evaluation.validation import choose, weight_grid
    from reid.metric.discriminant import Discriminant
    from reid.metric.storage import SiteModel
    from reid.metric.transfer import weight_from_counts
    from reid_services.settings import load_settings

    settings = load_settings(config, distance=distance, network=network, device=device, weights=weights)
    if prior_weight is not None and not (prior and 0 <= prior_weight <= 1):
        raise ReidError("--prior-weight must be between 0 and 1, and needs --prior")
    if out.is_dir() or not out.parent.is_dir():
        raise ReidError(f"cannot write {out}: give a file in a folder that exists")
    reader = CropReader(settings, features, skip=warn)
    dataset = read_dataset(data, reader)
    for place in dataset.contradictions:
        warn(f"{data}, {place}: labelled different, but positive pairs join the two; taken as one person")
    source = SiteModel.load(prior, dataset.space).statistics if prior else None
    metric = Discriminant(settings.distance, source, prior_weight)
    offsets = dataset.offsets()
    training = dataset.without(offsets).labelled()
    if validation:
        held = read_dataset(validation, reader)
        if held.space != dataset.space:
            raise ReidError(f"{validation} is in the embedding space {held.space}, but {data} is in {dataset.space}")
        grid = {"weight": weight_grid(len(set(dataset.people)))} if prior and prior_weight is None else {}
        metric = choose(metric, grid, training, (held.without(offsets).vectors, held.people))
    else:
        metric.fit(*training)
    threshold = metric.threshold_ if validation else None
    SiteModel(dataset.space, metric.statistics_, metric.scorer_, threshold).save(out)

    typer.echo(
        f"Wrote {out}: {len(dataset.vectors):,} vectors of {len(metric.people_.counts):,} people, in {dataset.space}."
    )
    if source:
        weight = weight_from_counts(source, metric.people_.statistics()) if metric.weight is None else metric.weight
        typer.echo(f"The prior's weight is {weight:.2f}.")
    if threshold is not None:
        typer.echo(f"The distance that best parts the validation pairs is {threshold:.2f}.")
