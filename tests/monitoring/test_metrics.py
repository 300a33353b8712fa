from reid.messages import Rejected
from reid_services.monitoring.metrics import MAX_CAMERA_LABELS, OTHER_CAMERAS, Metrics


def test_counts_and_rejections_add_up():
    metrics = Metrics()
    for _ in range(2):
        metrics.count({"detections": 3, "labels": 1})
        metrics.published([Rejected("a file", "json", "private words")])
    value = metrics.registry.get_sample_value
    assert (value("reid_detections_total"), value("reid_labels_total")) == (6, 2)
    assert value("reid_rejected_total", {"reason": "json"}) == 2


def test_cameras_past_the_cap_share_a_label_that_shows_their_worst():
    metrics, seen = Metrics(), set()
    for start in (0, 1000):
        metrics.cameras(("default", f"c{n}", -n, n) for n in range(start, start + 1000))
        seen |= {sample.labels.get("camera") for family in metrics.registry.collect() for sample in family.samples}
    assert len(seen - {None}) == MAX_CAMERA_LABELS + 1
    value = metrics.registry.get_sample_value
    assert value("reid_camera_silence_seconds", {"camera": OTHER_CAMERAS}) == 1999
    assert value("reid_camera_clock_offset_seconds", {"camera": OTHER_CAMERAS}) == -1999
