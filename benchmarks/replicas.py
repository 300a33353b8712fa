"""One, two and three replicas on three simulated sites: `python -m benchmarks.replicas`."""

import tempfile

from reid.evaluation.links import score_links
from reid.settings import Settings
from tests.broker import traffic
from tests.broker.replicas import run_replicas
from tests.broker.server import temporary_broker

RATE = 300


def main() -> None:
    known, messages = traffic.sites(3, duration_s=1200)
    embedded = traffic.links_in(traffic.embedded(Settings(), messages))
    print(f"{len(messages):,} detections; embedded worker: IDF1 {score_links(embedded, known).idf1:.1f}")
    with temporary_broker() as broker, tempfile.TemporaryDirectory() as folder:
        for count, slow in ((1, False), (2, False), (3, False), (3, True)):
            links, shares = run_replicas(broker.bootstrap, folder, messages, count, RATE, slow=slow)
            print(
                f"{count} replicas{', one slow' * slow}: IDF1 {score_links(links, known).idf1:.1f}; "
                f"{len(traffic.miscounted(links))} sightings with a missing or repeated revision; "
                f"each one's detections, fits and links at half-way: {shares}",
                flush=True,
            )


if __name__ == "__main__":
    main()
