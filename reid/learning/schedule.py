"""When a site's model is renewed. It depends on the stream alone, so a replay fits the same models."""

from msgspec import Struct

FIRST_SIGHTINGS = 4
# A lens costs about a second, so it waits until the site's sightings have grown by this share.
LENS_GROWTH, LENS_LEAST, LENS_MOST = 0.45, 4, 1000
LENS_LONGEST_S, LENS_SHORTEST_S = 1800.0, 60.0
STUDY_GROWTH, STUDY_MOST = 0.15, 50
STUDY_LONGEST_S, STUDY_SHORTEST_S = 300.0, 30.0
# Labels come in bursts: wait this long for more, by arrival or, in a file, by stream time.
LABEL_WAIT_S, LABEL_STREAM_WAIT_S = 2.0, 300.0


class Schedule(Struct):
    version: int = 0
    pinned: bool = False
    restored: bool = False  # The latest model is from a backup, and is yet to be published.
    unsettled: bool = False
    studied: int = 0  # Sightings, in all and as of the last lens.
    fitted: int = 0
    studied_at: float = 0.0
    fitted_at: float = 0.0
    labelled: tuple[float, float] | None = None  # The arrival and stream time of the first label since the last lens.

    def study_is_due(self, fresh: int, now: float) -> bool:
        if not self.studied:
            return fresh >= FIRST_SIGHTINGS
        waited, enough = now - self.studied_at, min(max(STUDY_GROWTH * self.studied, 2), STUDY_MOST)
        busy = self.studied > LENS_MOST and waited < STUDY_SHORTEST_S
        return fresh > 0 and not busy and (fresh >= enough or waited >= STUDY_LONGEST_S)

    def lens_is_due(self, now: float) -> bool:
        new, waited = self.studied - self.fitted, now - self.fitted_at
        busy = self.fitted > LENS_MOST and waited < LENS_SHORTEST_S
        enough = min(max(LENS_GROWTH * self.fitted, LENS_LEAST), LENS_MOST)
        return new > 0 and not busy and (new >= enough or waited >= LENS_LONGEST_S)

    def settling_is_due(self, now: float, keep: float) -> bool:
        """Rows must go into the sums well before they would expire."""
        return self.unsettled and self.fitted_at // (keep / 4) < now // (keep / 4)

    def labels_are_due(self, arrival: float, now: float) -> bool:
        if self.labelled is None:
            return False
        return arrival - self.labelled[0] >= LABEL_WAIT_S or now - self.labelled[1] >= LABEL_STREAM_WAIT_S
