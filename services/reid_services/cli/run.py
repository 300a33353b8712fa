"""`reid run`: the embedded worker."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid.errors import ReidError
from reid_services.cli.options import Config, Device, Format, Labels, MinProbability, Network, Port, Weights


def run(
    detections: Annotated[Path, Argument(help="JSON Lines; - is standard input.", allow_dash=True)],
    labels: Labels = None,
    format: Format = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="For the links. Default: standard output.")] = None,
    state: Annotated[
        Path | None, Option(metavar="DIR", help="Keeps the gallery, identities and model for the next run.")
    ] = None,
    console: Annotated[
        bool, Option("--console", help="Serve the operators' page too, and go on after the input has ended.")
    ] = False,
    port: Port = None,
    config: Config = None,
    min_probability: MinProbability = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    prior: Annotated[Path | None, Option(metavar="FILE", help="Statistics to start from, by `reid fit`.")] = None,
    metrics_port: Annotated[int | None, Option(metavar="N", help="Serve /metrics, /healthz and /readyz.")] = None,
) -> None:
    """Link the people in a stream of detections, in one process and with no broker."""
    from reid_services.embedded.running import run_files
    from reid_services.settings import load_settings

    settings = load_settings(
        config,
        format=format,
        min_probability=min_probability,
        network=network,
        device=device,
        weights=weights,
        prior=prior,
        metrics_port=metrics_port,
        console_port=port,
    )
    if console:
        from reid_services.console.embedded import run_with_console

        report = run_with_console(settings, detections, labels, out, state)
    else:
        report = run_files(settings, detections, labels, out, state)
    if report.nothing_was_usable() and not report.stopped:
        raise ReidError("the input holds no usable message")
