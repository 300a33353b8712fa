"""`reid send`: files to Kafka."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, echo

from reid_services.cli.options import Bootstrap, Config, Format, Labels, Prefix, Topic


def send(
    file: Annotated[Path, Argument(help="Detections, in JSON Lines; - is standard input.", allow_dash=True)],
    labels: Labels = None,
    bootstrap: Bootstrap = None,
    prefix: Prefix = None,
    topic: Topic = None,
    format: Format = None,
    config: Config = None,
) -> None:
    """Publish detections, and labels at their times, to the topics."""
    from reid_services.files import read_files
    from reid_services.kafka.sending import send_messages
    from reid_services.settings import load_settings

    settings = load_settings(config, bootstrap=bootstrap, prefix=prefix, detections_topic=topic, format=format)
    topics = ["detections", "labels"] if labels else ["detections"]
    counts = send_messages(settings, topics, read_files(file, labels, settings))
    echo(f"sent {counts['detection']:,} detections and {counts['label']:,} labels", err=True)
    if not counts:
        raise Exit(1)
