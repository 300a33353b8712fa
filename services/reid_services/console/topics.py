"""Feeding the view from the topics."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec

from reid.errors import UnusableError
from reid.events import Order
from reid.messages import Command, Link, Question, Rejected, parse
from reid.model import Model
from reid.times import read_time
from reid_services.console.view import View
from reid_services.kafka.inbox import origin
from reid_services.kafka.models import ModelReader
from reid_services.kafka.parcels import read_event, read_parcel

log = logging.getLogger(__name__)


class Feeder:
    def __init__(self, view: View) -> None:
        self.erased = False  # Since the driver last cleared this.
        self.unfinished: dict[tuple[str, int], int] = {}  # By topic and partition: where a half-read model began.
        self._view = view
        self._models: defaultdict[int, ModelReader] = defaultdict(ModelReader)

    def feed(self, records: Iterable[Any]) -> None:
        """Retention counts from each record's own time, so a rebuild gives nothing a longer life."""
        for second, group in groupby(records, lambda record: record.timestamp // 1000):
            self._view.take((message for record in group for message in self._read(record)), second)

    def _read(self, record: Any) -> Iterator[object]:
        try:
            yield from self._decode(record)
        except (UnusableError, msgspec.DecodeError):
            log.warning("%s is damaged, and was passed over", origin(record.topic, record.partition, record.offset))

    def _decode(self, record: Any) -> Iterator[object]:
        value = record.value or b""
        match record.topic.rpartition(".")[2]:
            case "sightings":
                yield from (read_event(entry.event) for entry in read_parcel(record).entries)
            case "links":
                link = parse(value, Link)
                for time in (link.first_seen, link.last_seen, link.decided_at):
                    read_time(time, None)
                self.erased |= link.identity is None
                yield link
            case "questions":
                yield parse(value, Question)
            case "rejected":
                yield parse(value, Rejected)
            case "commands":
                command = parse(value, Command)
                if command.action == "erase":
                    self.erased = True
                    yield Order(command.site, command, "", 0.0)
            case "models":
                whole = self._models[record.partition].add(record)
                if whole is None:
                    self.unfinished.setdefault((record.topic, record.partition), record.offset)
                else:
                    self.unfinished.pop((record.topic, record.partition), None)
                if isinstance(whole, Model):
                    yield whole
