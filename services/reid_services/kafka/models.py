"""The records of the models topic: each site's latest few models, and how far the trainer has got."""

from collections.abc import Iterator
from typing import Any

import msgspec

from reid.messages import Rejected
from reid.model import Model
from reid.store import decode, encode
from reid_services.kafka import parts
from reid_services.kafka.clients import Record
from reid_services.kafka.inbox import origin

KEPT_MODELS = 16
PROGRESS = "progress"


def model_records(topic: str, partition: int, models: list[Model], reached: float) -> Iterator[Record]:
    """`reached` says that these are all the models from events that arrived before it."""
    for model in models:
        yield from parts.split(topic, partition, f"{model.version % KEPT_MODELS} {model.site}", encode(model))
    yield from parts.split(topic, partition, PROGRESS, encode(reached))


class ModelReader:
    """Reads one partition."""

    def __init__(self) -> None:
        self._joiner = parts.Joiner()

    def add(self, record: Any) -> Model | float | Rejected | None:
        """The model or the progress that this record completes, if any."""
        try:
            name, value = self._joiner.add(record) or ("", None)
            whole: Model | float | None = value and decode(value, float if name == PROGRESS else Model)  # type: ignore[assignment]
        except (parts.DamagedError, msgspec.DecodeError):
            source = origin(record.topic, record.partition, record.offset)
            return Rejected(source, "record", "a damaged model was refused; the last good one stays")
        return whole
