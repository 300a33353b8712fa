"""Several replicas of every stage on one stream, of which one may be slow and one may die."""

from typing import NamedTuple

from reid_services.kafka.topics import STATEFUL
from tests.broker import traffic
from tests.broker.deployment import Deployment
from tests.broker.tools import eventually

# Seconds behind the others, which in a quick replay are minutes of the site's time.
SLOW_EMBEDDER = """
import time
from reid.stages.embedder import Embedder
handle = Embedder.handle
Embedder.handle = lambda self, messages: time.sleep(2 if messages else 0) or handle(self, messages)
"""


class Outcome(NamedTuple):
    links: list
    shares: list  # Each replica's detections, fits and links, half-way through.


def run_replicas(bootstrap, folder, messages, count, rate, *, slow=False):
    """Half-way through, the last of several replicas is killed for good. With `slow`, the first embeds slowly."""
    with Deployment(bootstrap, folder, partitions=6, site_partitions=3) as deployment:
        replicas = [
            deployment.serve(*STATEFUL, prelude=SLOW_EMBEDDER if slow and not number else None)
            for number in range(count)
        ]

        def shared():
            return all(each.ready().metric("reid_partitions", stage=stage) for each in replicas for stage in STATEFUL)

        def shares():
            names = "reid_detections_total", "reid_fits_total", "reid_links_total"
            return [[round(replica.metric(name)) for name in names] for replica in replicas]

        eventually(shared, "each replica to have its part")
        sender = traffic.Sender(deployment.settings, messages, rate)
        eventually(lambda: len(sender.sent) > len(messages) / 2 and all(map(all, shares())), "half of the stream", 600)
        halfway = shares()
        if count > 1:
            replicas[-1].kill()
        sender.join()
        sender.finish()
        deployment.settle(seconds=600)
        return Outcome(deployment.messages("links"), halfway)
