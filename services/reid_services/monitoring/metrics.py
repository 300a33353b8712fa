"""The Prometheus metrics of the stages (docs/monitoring.md)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

from reid.messages import DEFAULT_SITE, Link, Question, Reason, Rejected

if TYPE_CHECKING:  # An embedder need not load the matcher's libraries.
    from reid.stages.matcher import SiteStatus

MAX_CAMERA_LABELS = 200
OTHER_CAMERAS = "(others)"
LATENCY_BUCKETS = (0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 15, 60, 300, 3600)
REJECTIONS = (
    *("json", "field", "time", "picture", "box", "embedding", "size", "limit"),
    *("label", "expired", "contradiction", "command", "record", "internal"),
)
# The keys of the stages' `counts`.
COUNTS = {
    "detections": "Detections taken in.",
    "duplicates": "Detections skipped because they had been taken in before.",
    "ignored": "Detections passed over by a camera's rules.",
    "other_objects": "Objects passed over in another sender's messages, since they are not people.",
    "without_embedding": "People passed over in another sender's messages, since they came with no embedding.",
    "crops": "Crops that went through the network.",
    "labels": "Labels taken in.",
    "fits": "Models fitted.",
    "refused_models": "Models refused as damaged, or as worse than the one in use.",
    "refused_state": "State records refused as damaged.",
}


class Metrics:
    """One process's metrics. A driver reports to it after each commit."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self._counts = {name: Counter(f"reid_{name}", text, registry=registry) for name, text in COUNTS.items()}
        self._links = Counter("reid_links", "Link revisions published.", ["reason"], registry=registry)
        self._rejected = Counter("reid_rejected", "Messages that could not be used.", ["reason"], registry=registry)
        self._questions = Counter("reid_questions", "Pairs offered for a label.", registry=registry)
        self._latency = Histogram(
            "reid_link_latency_seconds",
            "From a detection's arrival to its link's commit.",
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self._gallery = self._gauge("gallery_sightings", "Sightings in the galleries.")
        self._model = self._gauge("model_version", "The model in use; with several sites, the highest.")
        self._waiting_labels = self._gauge("waiting_labels", "Labels whose sightings have not come yet.")
        self._silence = self._gauge("camera_silence_seconds", "Since a camera was last heard.", "camera")
        self._offset = self._gauge("camera_clock_offset_seconds", "How far its clock is from the site's.", "camera")
        self._cameras: set[str] = set()
        self.lag = self._gauge("consumer_lag", "Offsets of input that a stage has not handled.", "stage")
        self.delay = self._gauge("consumer_lag_seconds", "How long a stage's oldest input has waited.", "stage")
        self.partitions = self._gauge("partitions", "Partitions that a stage owns here.", "stage")
        self.thrift = self._gauge("embedder_thrift", "1 normally. Under overload it rises, and tracks get fewer crops.")
        # A series that first appears with a count in it is invisible to rate().
        for reason in get_args(Reason):
            self._links.labels(reason)
        for reason in REJECTIONS:
            self._rejected.labels(reason)

    def count(self, counts: Mapping[str, int]) -> None:
        """Add a stage's counts. The caller then clears them."""
        for name, number in counts.items():
            self._counts[name].inc(number)

    def published(self, outputs: Iterable[object], latency: float | None = None) -> None:
        for output in outputs:
            if isinstance(output, Link):
                self._links.labels(output.reason).inc()
                if latency is not None:
                    self._latency.observe(latency)
            elif isinstance(output, Rejected):
                self._rejected.labels(output.reason).inc()
            elif isinstance(output, Question):
                self._questions.inc()

    def sites(self, sites: Sequence["SiteStatus"]) -> None:
        self._gallery.set(sum(site.gallery for site in sites))
        self._model.set(max((site.model for site in sites), default=0))
        self._waiting_labels.set(sum(site.waiting_labels for site in sites))
        self.cameras((site.site, *camera) for site in sites for camera in site.cameras)

    def cameras(self, cameras: Iterable[tuple[str, str, float, float]]) -> None:
        """Each camera's site, name, clock offset and silence. Those past the cap share a label, as their worst."""
        worst: dict[str, tuple[float, float]] = {}
        for site, camera, offset, silence in cameras:
            label = self._camera_label(site, camera)
            other_offset, other_silence = worst.get(label, (0.0, 0.0))
            worst[label] = max(offset, other_offset, key=abs), max(silence, other_silence)
        self._offset.clear()
        self._silence.clear()
        for label, (offset, silence) in worst.items():
            self._offset.labels(label).set(offset)
            self._silence.labels(label).set(silence)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"reid_{name}", text, labels, registry=self.registry)

    def _camera_label(self, site: str, camera: str) -> str:
        name = camera if site == DEFAULT_SITE else f"{site}/{camera}"
        if len(self._cameras) < MAX_CAMERA_LABELS:
            self._cameras.add(name)
        return name if name in self._cameras else OTHER_CAMERAS
