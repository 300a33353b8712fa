"""Learning how often, and how soon, people who leave one camera come before another."""

from collections import Counter

import numpy as np
from msgspec import Struct, field
from scipy.ndimage import convolve1d

from reid.arrays import Floats, Integers
from reid.model.travel import GAP_EDGES, GAPS, Travel, route_code, route_ends

HALF_LIFE_PER_CAMERA = 130  # In sightings.
# Until the site shows otherwise, a person is expected back this often in each span of GAP_EDGES.
USUAL_RETURNS, USUAL_TRUST = 0.02, 3.0
MOST_USUAL_CHANCE, MOST_CHANCE = 0.05, 0.9
ROUTES_PER_CAMERA = 32
LEAST_HIT = 0.003
ROUTE_TRUST = 6.0
# Any site has a few per cent of lookalikes. Where hardly more than that are recognised, most of them are just that.
FEW_RECOGNISED, RECOGNISED_TRUST = 0.15, 30.0
_WIDTHS = np.concatenate([[5.0], np.diff(GAP_EDGES), GAP_EDGES[-1:]])
_FIRST_MINUTE = slice(1, int(GAP_EDGES.searchsorted(60)))


class Traffic(Struct):
    """Counts that fade. Hits are the pairs that are thought to be one person; rows are as in `Travel.odds`."""

    sightings: dict[int, float] = {}  # By camera code.
    pairs: np.ndarray = field(default_factory=lambda: np.zeros((2, GAPS)))
    hits: np.ndarray = field(default_factory=lambda: np.zeros((2, GAPS)))
    routes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    route_hits: np.ndarray = field(default_factory=lambda: np.zeros((0, GAPS), np.float32))
    recognised: float = 0.0  # Of `sightings`, those that are probably somebody seen before.

    def add_sightings(self, cameras: Integers, recognised: int) -> None:
        kept = 0.5 ** (len(cameras) / (HALF_LIFE_PER_CAMERA * max(len(self.sightings), 4)))
        counts = Counter(cameras.tolist())
        self.sightings = {
            camera: count
            for camera in sorted(self.sightings.keys() | counts.keys())
            if (count := kept * self.sightings.get(camera, 0.0) + counts[camera]) > 1e-3
        }
        self.recognised = kept * self.recognised + recognised
        self.pairs, self.hits, self.route_hits = kept * self.pairs, kept * self.hits, kept * self.route_hits

    def add_pairs(self, origin: Integers, destination: Integers, gap: Integers, hit: Floats) -> None:
        """Every pair of one of the sightings just added with an earlier one."""
        cell = (origin == destination) * GAPS + gap
        self.pairs += np.bincount(cell, minlength=2 * GAPS).reshape(2, GAPS)
        self.hits += np.bincount(cell, hit, 2 * GAPS).reshape(2, GAPS)

        likely = hit > LEAST_HIT
        codes = route_code(origin[likely], destination[likely])
        routes, places = np.unique(np.concatenate([self.routes, codes]), return_inverse=True)
        hits = np.zeros((len(routes), GAPS), np.float32)
        hits[places[: len(self.routes)]] = self.route_hits
        np.add.at(hits, (places[len(self.routes) :], gap[likely]), hit[likely])
        busiest = np.sort(np.argsort(-hits.sum(axis=1), kind="stable")[: ROUTES_PER_CAMERA * len(self.sightings)])
        self.routes, self.route_hits = routes[busiest], hits[busiest]

    def travel(self) -> Travel:
        """Each estimate leans on the one before: the usual, the site's, a route's as a whole, a route's by gap."""
        count = sum(self.sightings.values())
        rate = self.pairs[:, _FIRST_MINUTE].sum() / _WIDTHS[_FIRST_MINUTE].sum() / max(count, 1)
        usual = np.minimum(USUAL_RETURNS / (max(rate, 1e-3) * _WIDTHS), MOST_USUAL_CHANCE * _WIDTHS[1] / _WIDTHS)
        usual *= (self.hits.sum() + USUAL_TRUST) / ((self.pairs * usual).sum() + USUAL_TRUST)
        site = _lean(self.hits, self.pairs, usual)

        origin, destination = route_ends(self.routes)
        kind = (origin == destination).astype(int)
        pairs = self._route_shares(origin, destination)[:, None] * self.pairs[kind]
        # Among many cameras few pairs are neighbours, so the site's average says little about any one route.
        trust = min(ROUTE_TRUST / max(len(self.sightings), 1), 1.0)
        busyness = (self.route_hits.sum(axis=1) + trust) / ((pairs * site[kind]).sum(axis=1) + trust)
        routes = _lean(self.route_hits, pairs, busyness[:, None] * site[kind])
        recognised = (self.recognised + RECOGNISED_TRUST * FEW_RECOGNISED) / (count + RECOGNISED_TRUST)
        caution = min(recognised / FEW_RECOGNISED, 1.0) ** 3
        # Any other route is one of the usual size that has had no hits.
        route_counts = np.maximum([len(self.sightings) * (len(self.sightings) - 1), len(self.sightings)], 1)
        others = site * (trust / ((self.pairs * site).sum(axis=1) / route_counts + trust))[:, None]
        chances = np.minimum(np.concatenate([others, routes]), MOST_CHANCE)
        return Travel(
            np.append(self.routes, np.iinfo(np.int64).max), (chances / (1 - chances)).astype(np.float32), caution
        )

    def _route_shares(self, origin: Integers, destination: Integers) -> Floats:
        """Each route's share of the pairs of its kind. Counting pairs for each of a million routes would cost more."""
        counts = np.array(list(self.sightings.values()))
        same = float(counts @ counts)
        left, right = (
            np.array([self.sightings.get(code, 0.0) for code in end.tolist()]) for end in (origin, destination)
        )
        shares: Floats = (
            left * right / np.maximum(np.where(origin == destination, same, counts.sum() ** 2 - same), 1e-9)
        )
        return shares


def _lean(hits: Floats, pairs: Floats, expected: Floats) -> Floats:
    """The share of hits, shrunk toward what was expected by the weight of one hit."""
    shares: Floats = (_smoothed(hits) + 1) / (_smoothed(pairs) + 1 / expected)
    return shares


def _smoothed(counts: Floats) -> Floats:
    """Gap 0 is another thing than a short walk, so it is left out."""
    return np.hstack([counts[:, :1], convolve1d(counts[:, 1:], [0.25, 0.5, 0.25], mode="nearest")])
