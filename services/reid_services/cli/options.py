"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Bootstrap = Annotated[str | None, Option(metavar="HOST:PORT", help="The Kafka broker. Default: 127.0.0.1:9092.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings, in TOML.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where the network runs. Default: auto.")]
Format = Annotated[
    str | None,
    Option(metavar="NAME", help="The detections' format: reid (default), deepstream or dlstreamer."),
]
Labels = Annotated[Path | None, Option(metavar="FILE", help="Operators' labels, in JSON Lines.")]
MinProbability = Annotated[
    float | None, Option(metavar="P", help="The least probability at which to link. Default: 0.5.")
]
Network = Annotated[
    str | None,
    Option(metavar="PRESET|FILE", help="resnet50 (the default), fast, or an ONNX, OpenVINO or PyTorch file."),
]
Port = Annotated[int | None, Option(metavar="N", help="The console's port. Default: 8470, or any if that is taken.")]
Prefix = Annotated[str | None, Option(metavar="NAME", help="Begins the names of topics and groups. Default: reid.")]
Stages = Annotated[
    list[str] | None, Argument(metavar="[STAGE]...", help="embedder, trainer, matcher or console. Default: all.")
]
Topic = Annotated[
    str | None, Option(metavar="NAME", help="A topic of your own for the detections. Default: PREFIX.detections.")
]
Weights = Annotated[Path | None, Option(metavar="DIR", help="A folder with the network's weights, for offline sites.")]
