"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[Path | None, Option(metavar="FILE", help="Settings, in TOML.")]
Labels = Annotated[Path | None, Option(metavar="FILE", help="Operators' labels, in JSON Lines.")]
MinProbability = Annotated[
    float | None, Option(metavar="P", help="The least probability at which to link. Default: 0.5.")
]
Weights = Annotated[Path | None, Option(metavar="DIR", help="A folder with the network's weights, for offline sites.")]
