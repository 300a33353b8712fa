"""`reid check`: is everything in place to run?"""

from collections.abc import Iterator
from typing import Annotated

from typer import Exit, Option, echo

from reid.errors import ReidError
from reid_services.cli.options import Bootstrap, Config, Device, Network, Prefix, Stages, Weights


def check(
    stages: Stages = None,
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    config: Config = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    broker: Annotated[bool, Option(help="`reid run` needs none.")] = True,
    pictures: Annotated[bool, Option(help="Check the network too. Senders of embeddings need none.")] = True,
) -> None:
    """Test the settings, broker, topics, permissions and weights, and say how to mend what fails."""
    import logging

    from reid_services.kafka.checks import Finding, check_kafka
    from reid_services.kafka.supervisor import choose_stages
    from reid_services.settings import load_settings

    logging.getLogger("kafka").setLevel(logging.ERROR)
    settings = load_settings(
        config, bootstrap=bootstrap, prefix=prefix, network=network, device=device, weights=weights
    )
    chosen = choose_stages(stages)

    def check_network() -> Iterator[Finding]:
        from reid.embedding.network import network_for

        yield Finding("ok", f"weights, for the space {network_for(settings).space}")

    def findings() -> Iterator[Finding]:
        yield Finding("ok", "settings")
        for wanted, part in (
            (broker, check_kafka(settings, chosen)),
            (pictures and "embedder" in chosen, check_network()),
        ):
            try:
                yield from part if wanted else ()
            except ReidError as error:
                yield Finding("failed", str(error))

    failed = False
    for finding in findings():
        echo(f"{finding.verdict:8}{finding.text}")
        failed |= finding.verdict == "failed"
    raise Exit(failed)
