"""How fast a worker reads its state back from Kafka: `python -m benchmarks.kafka_restore [SIGHTINGS]`.

Each sighting has made-up rows of the matcher's sizes: one vector, and five small ones.
"""

import os
import sys
import tempfile
import time

from reid_services.kafka.operations import change_state, read_state
from tests.broker.deployment import Deployment
from tests.broker.server import temporary_broker

ROW_BYTES = {"looks": 4096, "sightings": 300, "links": 300, "members": 30, "tracks": 30, "gallery": 10}


def main(sightings: int = 100_000) -> None:
    with temporary_broker() as broker, tempfile.TemporaryDirectory() as folder:
        settings = Deployment(broker.bootstrap, folder).settings
        with change_state(settings, "matcher", "default") as store:
            for name, size in ROW_BYTES.items():
                table = store.table(f"matcher/'default'/{name}", bytes, settings.keep_sightings)
                for _ in range(sightings):
                    table.put(os.urandom(12).hex(), os.urandom(size))
        started, used = time.monotonic(), time.process_time()
        (rows,) = read_state(settings, "matcher", "default").connection.execute("SELECT count(*) FROM state").fetchone()
        print(f"{rows:,} rows in {time.monotonic() - started:.1f} s; worker's CPU {time.process_time() - used:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
