"""Logs for services: one JSON object to a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

REPEAT_S = 10


class JsonFormatter(logging.Formatter):
    def __init__(self, stage: str) -> None:
        super().__init__()
        self._stage = stage

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "stage": self._stage,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class Repeats(logging.Filter):
    """While a broker is away, the Kafka client says the same few things a hundred times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.name, record.lineno
        if record.name.startswith("kafka.") and record.created - self._said_at.get(place, 0) < REPEAT_S:
            return False
        self._said_at[place] = record.created
        return True


def log_as_json(stage: str, level: str = "info") -> None:
    """The level applies to this product alone: at DEBUG the Kafka client would print pictures and passwords."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(stage))
    handler.addFilter(Repeats())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)  # It warns whenever a stage keeps Python busy.
    for package in ("reid", "reid_services"):
        logging.getLogger(package).setLevel(level.upper())
