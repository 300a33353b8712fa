"""`reid serve`: the stages on Kafka."""

from typing import Annotated

from typer import Option

from reid_services.cli.options import (
    Bootstrap,
    Config,
    Device,
    Format,
    MinProbability,
    Network,
    Prefix,
    Stages,
    Topic,
    Weights,
)


def serve(
    stages: Stages = None,
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    topic: Topic = None,
    format: Format = None,
    config: Config = None,
    min_probability: MinProbability = None,
    network: Network = None,
    device: Device = None,
    weights: Weights = None,
    metrics_port: Annotated[
        int | None, Option(metavar="N", help="For /metrics, /healthz and /readyz. Default: 9464, or any if taken.")
    ] = None,
) -> None:
    """Run stages on Kafka until stopped. Start the same stage elsewhere to share its work."""
    from reid_services.kafka.supervisor import Supervisor, choose_stages
    from reid_services.monitoring.logs import log_as_json
    from reid_services.settings import load_settings

    log_as_json("serve")
    settings = load_settings(
        config,
        bootstrap=bootstrap,
        prefix=prefix,
        detections_topic=topic,
        format=format,
        min_probability=min_probability,
        network=network,
        device=device,
        weights=weights,
        metrics_port=metrics_port,
    )
    log_as_json("serve", settings.log_level)
    Supervisor(settings).run(choose_stages(stages))
