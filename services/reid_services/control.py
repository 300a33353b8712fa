"""Acting on a site from outside its worker, whether that keeps its state in a folder or on Kafka."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import json

from reid.errors import ReidError
from reid.learning.backup import restore_backup
from reid.messages import Command
from reid.store import Store
from reid_services.embedded.folder import connect, has_mail, leave_message, own
from reid_services.embedded.worker import drain_inbox
from reid_services.settings import ServiceSettings

ANSWER_S = 60


class FolderControl:
    def __init__(self, settings: ServiceSettings, state: Path) -> None:
        self._settings, self._state = settings, state

    @contextmanager
    def read(self, stage: str, site: str) -> Iterator[Store]:
        """The committed state, as it was at one moment. Nothing is written back."""
        with closing(connect(self._state)) as connection:
            connection.execute("BEGIN")
            yield Store(connection)

    def order(self, command: Command) -> None:
        """Returns once it has been carried out."""
        leave_message(self._state, "command", json.encode(command))
        deadline = time.monotonic() + ANSWER_S
        with closing(connect(self._state)) as connection:
            while drain_inbox(self._settings, self._state) is None and has_mail(connection):
                if time.monotonic() > deadline:
                    raise ReidError(f"the worker on {self._state} has not answered; the command waits in its inbox")
                time.sleep(0.1)

    def restore(self, site: str, path: Path) -> None:
        with own(self._state, create=True) as connection:
            store = Store(connection)
            restore_backup(store, site, path)
            connection.execute("BEGIN IMMEDIATE")
            store.flush()
            connection.execute("COMMIT")


class KafkaControl:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings

    @contextmanager
    def read(self, stage: str, site: str) -> Iterator[Store]:
        from reid_services.kafka.operations import read_state

        yield read_state(self._settings, stage, site)

    def order(self, command: Command) -> None:
        from reid_services.kafka.operations import carry_out

        carry_out(self._settings, command, ANSWER_S)

    def restore(self, site: str, path: Path) -> None:
        from reid_services.kafka.operations import change_state

        with change_state(self._settings, "trainer", site) as store:
            restore_backup(store, site, path)
