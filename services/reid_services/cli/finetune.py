"""`reid finetune`: train the network on a labelled folder, or on the identities that a worker found."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from reid.errors import ReidError
from reid_services.cli.fit import warn
from reid_services.cli.options import Bootstrap, Config, Device, Network, Prefix, Weights

if TYPE_CHECKING:
    from reid.evaluation.ranking import Ranking
    from reid.training.examples import Examples
    from reid.training.trainer import Budget, Trainer
    from reid_services.settings import ServiceSettings

REPORT_SECONDS = 60.0  # Between checkpoints, and between lines of progress where there is no terminal.
COMPILING_SECONDS = 45.0


def finetune(
    data: Annotated[Path | None, Argument(help="A folder of labelled crops. Or give --state or --bootstrap.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the network.")] = Path("network.safetensors"),
    state: Annotated[Path | None, Option(metavar="DIR", help="Train on what this worker found.")] = None,
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    site: Annotated[str, Option(metavar="NAME", help="The site whose identities to train on.")] = "default",
    minutes: Annotated[float | None, Option(metavar="M", help="The time budget. Default: 60.")] = None,
    steps: Annotated[int | None, Option(metavar="N", min=1, help="A budget in batches, in place of time.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint beside --out.")] = False,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    config: Config = None,
) -> None:
    """Train ResNet-50 on a site's own people, and write a file for --network."""
    started = time.monotonic()
    checkpoint = out.with_name(out.name + ".checkpoint")
    if [data, state, bootstrap].count(None) != 2:
        raise ReidError("give one of: a folder of labelled crops, --state DIR or --bootstrap HOST:PORT")
    if minutes is not None and not minutes > 0:
        raise ReidError("--minutes must be above 0")
    _check_files(out, checkpoint, resume)

    from reid.embedding.devices import find_device
    from reid.embedding.network import network_for
    from reid.embedding.weights import find_weights
    from reid.settings import Settings
    from reid.training.accuracy import held_out_ranking
    from reid.training.trainer import Budget, Trainer
    from reid_services.settings import load_settings

    settings = load_settings(
        config, bootstrap=bootstrap, prefix=prefix, network=network, device=device, weights=weights
    )
    training, held = _read_examples(data, state, site, settings).split()
    trainer = Trainer(training, find_weights(settings.weights), where := find_device(settings.device))
    if resume:
        trainer.restore(checkpoint)
    warn(f"Training on {_size(training)} ({where.type}); holding out {_size(held)}.")
    before = held_out_ranking(network_for(settings), training, held)
    warn(f"Held out, before: {_figures(before)}")

    budget = Budget(steps=steps)
    if minutes or not steps:
        # The closing measurement takes about as long as everything so far.
        seconds, overhead = 60 * (minutes or 60), 2 * (time.monotonic() - started) + COMPILING_SECONDS
        budget = Budget(max(seconds - overhead, seconds / 2), steps)
    _train(trainer, budget, checkpoint)
    (draft := out.with_name(out.name + ".draft")).write_bytes(trainer.network.to_bytes())
    draft.replace(out)
    checkpoint.unlink(missing_ok=True)

    tuned = Settings(network=str(out.resolve()), device=settings.device, cache=settings.cache)
    after = held_out_ranking(network_for(tuned), training, held)
    typer.echo(f"Held out, before: {_figures(before)}\nHeld out, after:  {_figures(after)}")
    if data is None:
        typer.echo("The worker's own links are taken as the truth here, which favours the network that made them.")
    elif after.mean_ap < before.mean_ap:
        typer.echo("The new network is worse. Keep the old one, or train for longer on more people.")
    typer.echo(f"Wrote {out} after {trainer.steps:,} steps. Use it with --network {out}")


def _check_files(out: Path, checkpoint: Path, resume: bool) -> None:
    if out.suffix != ".safetensors" or out.is_dir() or not out.parent.is_dir():
        raise ReidError(f"cannot write {out}: give a name that ends in .safetensors, in a folder that exists")
    if out.exists():  # A site's state is of no use without the very network that made it.
        raise ReidError(f"{out} exists, and a worker may depend on it: give another --out, or delete it")
    if resume and not checkpoint.exists():
        raise ReidError(f"there is nothing to resume: {checkpoint} does not exist")
    if checkpoint.exists() and not resume:
        raise ReidError(f"an earlier run left {checkpoint}: give --resume, or delete it")


def _read_examples(data: Path | None, state: Path | None, site: str, settings: "ServiceSettings") -> "Examples":
    from reid.training.examples import labelled_examples
    from reid.training.found import found_examples

    if data:
        return labelled_examples(data, skip=warn)
    from reid_services.console.examples import read_examples

    found = read_examples(settings, state, site)
    if not found.sightings:
        raise ReidError(f"the site {site!r} has no crops: they have expired, or its cameras send only embeddings")
    return found_examples(found.sightings, found.labels)


def _train(trainer: "Trainer", budget: "Budget", checkpoint: Path) -> None:
    """An interrupt is obeyed between steps, so that the checkpoint holds a whole one."""
    import signal

    from rich.console import Console
    from rich.progress import Progress

    console, reported, signals = Console(stderr=True), time.monotonic(), list[int]()
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = {stop: signal.signal(stop, lambda number, _: signals.append(number)) for stop in stops}
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Training", total=1, completed=0)
            for loss in trainer.run(budget):
                line = f"Step {trainer.steps:,}, loss {loss:.2f}"
                bar.update(task, completed=trainer.progress, description=line)
                if signals or time.monotonic() - reported >= REPORT_SECONDS:
                    trainer.save(checkpoint)
                    reported = time.monotonic()
                    if not console.is_terminal:
                        warn(f"{line}, {trainer.progress:.0%} done")
                if signals:
                    warn("Stopped. Give the same command with --resume to go on.")
                    raise typer.Exit(128 + signals[0])
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)


def _size(examples: "Examples") -> str:
    return f"{len(examples.people):,} crops of {len(set(examples.people.tolist())):,} people"


def _figures(ranking: "Ranking") -> str:
    return f"rank-1 {ranking.cmc[0]:.1f}, mAP {ranking.mean_ap:.1f}"
