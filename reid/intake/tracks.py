"""One camera's open tracks, and which of their crops are worth embedding."""

import math
import zlib
from collections.abc import Iterable

from msgspec import Struct

from reid.intake.checks import Checked
from reid.messages import Box

MAX_OPEN_TRACKS = 1000
SAME_FRAME_S = 0.015
JOIN_S = 1.0
# How far from its course a track may be found, in box heights: at once, and more for each second that passes.
JITTER, SWERVE, WALK = 0.15, 0.4, 1.2
# A camera that sends a track's crops this far apart has done the choosing itself.
SPARSE_S, SPARSE_CROPS = 0.25, 8
# Otherwise the wait for the next crop triples each time, up to this.
LONGEST_WAIT_S = 15.0
GOOD_ENOUGH = 0.9
CROSSING_OVERLAP = 0.25
PERSON_ASPECT = 2.5


class Track(Struct, gc=False):
    sighting: str
    space: str
    numbered: bool
    last: float
    box: Box | None
    velocity: tuple[float, float] = (0.0, 0.0)
    ended: bool = False
    chosen: int = 0
    chosen_at: float = 0.0
    chosen_content: int = 0  # Some senders repeat a crop to keep its track alive.
    best_quality: float = 0.0  # Since the last chosen crop.
    suspect: bool = False  # Since then it met another box, or leapt: the tracker may have swapped two people.

    def miss(self, detection: Checked) -> float:
        """How far the detection is from where this track would be by then. Up to 1 is within reach."""
        box, waited = detection.box, detection.time - self.last
        if box is None or self.box is None or not SAME_FRAME_S < waited <= JOIN_S:
            return math.inf
        (x, y), (last_x, last_y) = _centre(box), _centre(self.box)
        height, last_height = box[3] - box[1], self.box[3] - self.box[1]
        across, down = x - last_x - self.velocity[0] * waited, y - last_y - self.velocity[1] * waited
        reach = JITTER + waited * (SWERVE if any(self.velocity) else WALK)
        return math.hypot(across, down, height - last_height) / max(height, last_height) / reach

    def move_to(self, detection: Checked) -> None:
        if detection.box and self.box and SAME_FRAME_S < (waited := detection.time - self.last) <= JOIN_S:
            (x, y), (last_x, last_y), (across, down) = _centre(detection.box), _centre(self.box), self.velocity
            new = 0.5 if across or down else 1.0
            self.velocity = across + new * ((x - last_x) / waited - across), down + new * ((y - last_y) / waited - down)
        self.last, self.box = detection.time, detection.box


class Step(Struct, gc=False):
    """What taking a detection in would do. Nothing changes until its picture has proved sound."""

    key: str
    track: Track
    quality: float
    suspect: bool
    chosen: bool
    follows: str | None  # For a new track, the sighting whose path it takes up.


class CameraTracks(Struct):
    tracks: dict[str, Track] = {}

    def plan(self, detection: Checked, space: str, gap: float, thrift: float) -> Step:
        """`thrift` above 1 stretches the waits between a track's crops. Its first crop is always chosen."""
        key, track = self._find(detection, space, gap)
        box = detection.box
        covered = self._covered(detection, track)
        leapt = bool(box and track.box and abs(detection.time - track.last) < SPARSE_S and not overlap(box, track.box))
        suspect = track.suspect or leapt or covered > CROSSING_OVERLAP
        quality = _quality(detection) * (1 - covered)

        waited = abs(detection.time - track.chosen_at)
        wait = thrift * min(3.0 ** min(track.chosen - 1, 3), LONGEST_WAIT_S)
        sparse = abs(detection.time - track.last) >= SPARSE_S and track.chosen * thrift < SPARSE_CROPS
        due = waited >= wait and (quality >= GOOD_ENOUGH * track.best_quality or waited >= 1.5 * wait)
        clear_again = suspect and covered <= CROSSING_OVERLAP / 2 and waited >= thrift
        wanted = (sparse or due or clear_again) and not 0 < zlib.crc32(detection.look.content()) == track.chosen_content
        followed = None if track.chosen else self._nearest(detection, space, self.tracks)
        follows = self.tracks[followed].sighting if followed else None
        return Step(key, track, quality, suspect, wanted or not track.chosen, follows)

    def take(self, detection: Checked, step: Step, gap: float) -> None:
        track = step.track
        if not track.chosen:
            recent = [(key, other) for key, other in self.tracks.items() if abs(detection.time - other.last) <= 4 * gap]
            # A track that this one displaces stays known, since its person may be about to turn up in another.
            self.tracks = {key + " before" * (key == step.key): other for key, other in recent[-MAX_OPEN_TRACKS:]}
            self.tracks[step.key] = track
        if detection.time >= track.last:
            track.move_to(detection)
        track.ended |= detection.end
        if step.chosen:
            track.chosen, track.chosen_content = track.chosen + 1, zlib.crc32(detection.look.content())
            track.chosen_at, track.best_quality, track.suspect = detection.time, 0.0, False
        else:
            track.best_quality, track.suspect = max(track.best_quality, step.quality), step.suspect

    def _find(self, detection: Checked, space: str, gap: float) -> tuple[str, Track]:
        # The space is part of the key, so a message from the wrong network cannot disturb a real track.
        if detection.track is None:
            loose = (key for key, track in self.tracks.items() if not track.numbered and not track.ended)
            key = self._nearest(detection, space, loose) or detection.digest.hex()
        else:
            key = f"{space} {detection.track}"
        track = self.tracks.get(key)
        if (
            track is None
            or abs(detection.time - track.last) > gap
            or (track.ended and detection.time > track.last)
            or self._has_swapped(detection, track)
        ):
            track = Track(detection.digest.hex(), space, detection.track is not None, detection.time, detection.box)
        return key, track

    def _nearest(self, detection: Checked, space: str, keys: Iterable[str], reach: float = 1) -> str | None:
        """Of these tracks, the one on whose course the detection lies."""
        misses = ((track.miss(detection), key) for key in keys if (track := self.tracks[key]).space == space)
        least, key = min(misses, default=(math.inf, ""))
        return key if least <= reach else None

    def _has_swapped(self, detection: Checked, track: Track) -> bool:
        """The track has left its own path for somebody else's."""
        miss = track.miss(detection)
        return 1 < miss < math.inf and bool(self._nearest(detection, track.space, self.tracks, min(miss / 3, 1)))

    def _covered(self, detection: Checked, own: Track) -> float:
        box, since, covered = detection.box, detection.time - SPARSE_S, 0.0
        if box:
            for track in self.tracks.values():
                if track.last >= since and track is not own and track.box and track.space == own.space:
                    covered = max(covered, overlap(box, track.box))
        return covered


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    if a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]:
        return 0.0
    shared = (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / union if 0 < union < math.inf else 0.0


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _quality(detection: Checked) -> float:
    """Comparable within a track only. A larger, sharper picture compresses to more bytes."""
    quality = 1.0 if detection.score is None else min(max(detection.score, 0.01), 1.0)
    if detection.look.size:
        width, height = detection.look.size
        aspect = height / width / PERSON_ASPECT
        quality *= math.sqrt(len(detection.look.crop) * min(aspect, 1 / aspect))
    return quality
