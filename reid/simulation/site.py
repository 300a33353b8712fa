"""A simulated site: its cameras, and who walks past which of them when."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.random import Generator

from reid.errors import ReidError
from reid.evaluation.streams import TRACK_GAP_S

_LINGERING = 0.1  # The share of walks with a stop on the way.
_POSTER_TRACK_S = (30, 120)  # A tracker loses even a poster now and then.


@dataclass(frozen=True)
class Site:
    """Everything that decides a simulated stream. Times are seconds from its start."""

    seed: int = 0
    cameras: int = 4
    duration_s: float = 600
    arrivals_per_minute: float = 12  # Over the whole site.
    visits: float = 3  # Cameras passed by the average person. At 1, everybody appears once.
    walk_s: float = 20  # The usual walk between neighbouring cameras.
    fps: float = 1
    track_s: tuple[float, float] = (2, 6)  # The shortest and the longest pass.
    overlap: float = 0  # The share of neighbouring cameras that see a person at once.
    staff: float = 0  # The share of people who wear the one uniform.
    posters: int = 0
    late_camera_s: float = 0  # When the last camera is switched on.
    grey_camera_s: float = math.inf  # When the first camera turns grey.
    light_change: float = 0  # The share of the daylight that is gone by the end.
    embedding_width: int | None = None  # Send vectors this wide in place of crops, which is far quicker.
    difficulty: float = 1  # How much a person's vector changes between passes, in ways that cannot be learned.

    def __post_init__(self) -> None:
        if self.cameras < 2 or self.visits < 1:
            raise ReidError("a simulated site needs at least two cameras, and at least one visit for each person")
        if min(self.duration_s, self.arrivals_per_minute, self.walk_s, self.fps, *self.track_s) <= 0:
            raise ReidError("a simulated site's duration, arrivals, walk, frame rate and track length must be above 0")

    def random(self, *subject: int | str) -> Generator:
        """Separate chance for each subject, so that changing one setting leaves the rest of the site as it was."""
        return np.random.default_rng(list(repr((self.seed, *subject)).encode()))

    def dusk(self, time: float) -> float:
        """The share of the daylight that is gone."""
        return self.light_change * time / self.duration_s

    def is_grey(self, camera: int, time: float) -> bool:
        return camera == 0 and time >= self.grey_camera_s


@dataclass(frozen=True)
class Visit:
    """One figure's pass before one camera."""

    figure: int  # People count up from 1, and posters down from -1.
    staff: bool
    camera: int
    start: float
    end: float

    @property
    def still(self) -> bool:
        return self.figure < 0


def journeys(site: Site) -> Iterator[list[Visit]]:
    """Each figure's visits, in order of arrival."""
    for poster in range(site.posters):
        yield list(_poster_visits(site, poster))
    paths, rng, time = _paths(site), site.random("people"), 0.0
    for person in count(1):
        time += rng.exponential(60 / site.arrivals_per_minute)
        if time >= site.duration_s:
            return
        yield list(_walk(site, paths, rng, person, time))


def _paths(site: Site) -> list[dict[int, float | None]]:
    """For each camera of a rough grid, the walk to each neighbour in seconds, or None where their views overlap."""
    rng, columns = site.random("map"), math.ceil(math.sqrt(site.cameras))
    cells = np.array([divmod(camera, columns) for camera in range(site.cameras)])
    places = cells + rng.uniform(-0.3, 0.3, cells.shape)
    paths: list[dict[int, float | None]] = [{} for _ in cells]
    for a in range(site.cameras):
        for b in (a + 1, a + columns):
            if b < site.cameras and np.abs(cells[a] - cells[b]).sum() == 1:
                walk = site.walk_s * math.dist(places[a], places[b])
                paths[a][b] = paths[b][a] = None if rng.random() < site.overlap else walk
    return paths


def _walk(
    site: Site, paths: list[dict[int, float | None]], rng: Generator, person: int, time: float
) -> Iterator[Visit]:
    staff, slowness, camera = rng.random() < site.staff, rng.lognormal(0, 0.15), int(rng.integers(site.cameras))
    came_from, left_at = None, {}
    for _ in range(rng.geometric(1 / site.visits)):
        visit = Visit(person, staff, camera, time, time + rng.uniform(*site.track_s))
        yield visit
        left_at[camera] = visit.end
        onward = [neighbour for neighbour in paths[camera] if neighbour != came_from] or list(paths[camera])
        came_from, camera = camera, onward[rng.integers(len(onward))]
        if (walk := paths[came_from][camera]) is None:
            time = rng.uniform(visit.start, visit.end)
        else:
            stop = rng.exponential(3 * walk) if rng.random() < _LINGERING else 0
            time = visit.end + walk * slowness * rng.lognormal(0, 0.1) + stop
        time = max(time, left_at.get(camera, -math.inf) + TRACK_GAP_S + 1 + 1 / site.fps)


def _poster_visits(site: Site, poster: int) -> Iterator[Visit]:
    rng, time = site.random("poster", poster), 0.0
    while time < site.duration_s:
        end = time + rng.uniform(*_POSTER_TRACK_S)
        yield Visit(-1 - poster, False, poster % site.cameras, time, end)
        time = end + 1 / site.fps + rng.exponential(5)
