"""Which of a live tracker's boxes are worth sending."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reid.arrays import Picture
from reid.intake.checks import Checked, Look, digest
from reid.intake.tracks import CameraTracks
from reid.messages import Detection
from reid.times import write_time
from reid_services.feeds.crops import Pixels, as_base64, clip, cut

# The worker ends a track that has been silent for `track_gap`, and knows where a person is only by what it is sent.
HEARTBEAT_S = 4.0
# A track that has been absent this long has its last box sent, so that the worker knows when and where it left.
LOST_S = 1.0


@dataclass
class _Latest:
    """A track's latest box, and the crop that was last sent of it."""

    time: float
    box: Pixels
    score: float | None
    crop: str = ""
    sent_at: float = -math.inf


class Chooser:
    """It sends the crops that the worker would choose from all of them, and enough besides to keep a track alive."""

    def __init__(self, camera: str, site: str | None, channels: str, track_gap: float) -> None:
        self.counts = Counter(boxes=0, unusable=0)
        self._camera, self._site, self._channels, self._gap = camera, site, channels, track_gap
        self._tracks = CameraTracks()
        self._latest: dict[str, _Latest] = {}

    def choose(
        self, frame: Picture, time: float, people: Iterable[tuple[list[float], str | None, float | None]]
    ) -> list[Detection]:
        """`people` are boxes, each with its track and score."""
        chosen, present = [], set()
        for edges, track, score in people:
            self.counts["boxes"] += 1
            box = clip(edges, frame)
            if box is None or track is None or track in present:
                self.counts["unusable"] += 1
                continue
            present.add(track)
            latest = self._latest.setdefault(track, _Latest(time, box, score))
            latest.time, latest.box, latest.score = time, box, score
            if self._is_chosen(track, latest, frame) or abs(time - latest.sent_at) >= min(HEARTBEAT_S, self._gap / 2):
                latest.crop, latest.sent_at = as_base64(cut(frame, box), self._channels), time
                chosen.append(self._detection(track, latest))
        lost = [track for track, latest in self._latest.items() if abs(time - latest.time) >= LOST_S]
        return [*self._last_boxes(lost), *chosen]

    def finish(self) -> list[Detection]:
        return list(self._last_boxes(list(self._latest)))

    def _is_chosen(self, track: str, latest: _Latest, frame: Picture) -> bool:
        """Nothing is compressed until it is chosen, so a crop's size stands in for its sharpness."""
        left, top, right, bottom = latest.box
        worth = math.sqrt((right - left) * (bottom - top) / frame.shape[0] / frame.shape[1]) * (latest.score or 1)
        seen = Checked(digest(track.encode()), "", "", track, latest.time, latest.box, worth, False, Look())
        step = self._tracks.plan(seen, "", self._gap, 1.0)
        self._tracks.take(seen, step, self._gap)
        return step.chosen

    def _last_boxes(self, tracks: list[str]) -> Iterator[Detection]:
        """With the crop before: a person who is being lost is half hidden, and would look like somebody else.

        They have no `end`, since a tracker often finds a lost track again.
        """
        for track in tracks:
            latest = self._latest.pop(track)
            if latest.sent_at != latest.time:
                yield self._detection(track, latest)

    def _detection(self, track: str, latest: _Latest) -> Detection:
        time = write_time(latest.time)
        return Detection(self._camera, time, self._site, track, latest.crop, box=latest.box, score=latest.score)
