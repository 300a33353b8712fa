"""Reading how a site's cameras and its learning are doing."""

import sqlite3

import numpy as np

from reid.learning.history import KEPT_LENSES, KEPT_MODELS
from reid.model.travel import ELSEWHERE, GAP_EDGES, Travel, camera_code, route_ends
from reid.store import decode
from reid.times import write_time
from reid_services.console.shapes import Bin, Camera, Learning, Route, Version
from reid_services.console.view.cameras import MINUTES, site_cameras

RATE_MINUTES = 5
LISTED_LENSES = 60
BINS = 5
MOST_ROUTES = 200
LONGEST_WALK_S = 900.0
OVERLAP_S = 5.0  # The width of the span that stands for being in two views at once.
TAIL = 0.25  # Of a route's peak.
WEAK_ROUTE = 0.1  # Listed only if it is the best that a camera has.


def cameras(db: sqlite3.Connection, site: str, now: float) -> list[Camera]:
    found = []
    for name, camera in site_cameras(db, site).items():
        silence = max(now - camera.heard, 0.0)
        minute, part = divmod((camera.time + silence) / 60, 1)
        counts = [camera.counts.get(int(minute) - back, 0) for back in reversed(range(MINUTES))]
        span = min(RATE_MINUTES - 1, minute - min(camera.counts, default=0)) + part
        rate = sum(counts[-RATE_MINUTES:]) / max(span, 1.0)
        figures = {"rate": round(rate, 1), "silence": round(silence, 1), "offset": round(camera.offset, 1)}
        found.append(Camera(camera=name, counts=counts, last_message=write_time(camera.time), **figures))
    return found


def learning(db: sqlite3.Connection, site: str) -> Learning:
    query = "SELECT version, pinned, travel FROM view_in_use WHERE site = ?"
    version, pinned, travel = db.execute(query, (site,)).fetchone() or (None, False, None)
    bins = db.execute(
        """SELECT avg(probability), avg(answer), count(*), sum((probability >= 0.5) != answer) FROM view_questions
        WHERE site = ?1 AND open = 0 AND answer IS NOT NULL GROUP BY min(CAST(probability * ?2 AS INTEGER), ?2 - 1)""",
        (site, BINS),
    ).fetchall()
    labels = """SELECT count(*) FROM (SELECT same, max(number) FROM view_labels
        WHERE site = ? AND a IS NOT NULL AND refusal IS NULL GROUP BY a, b) WHERE same IS NOT NULL"""
    moved = "SELECT count(*) FROM view_sightings INDEXED BY view_sightings_moved WHERE site = ? AND moved"
    return Learning(
        version=version,
        pinned=pinned,
        versions=_versions(db, site, version),
        labels=db.execute(labels, (site,)).fetchone()[0],
        moved=db.execute(moved, (site,)).fetchone()[0],
        answers=sum(row[2] for row in bins),
        overruled=sum(row[3] for row in bins),
        calibration=[Bin(probability=stated, share=share, answers=count) for stated, share, count, _ in bins],
        routes=routes(decode(travel, Travel), list(site_cameras(db, site))) if travel else [],
    )


def routes(travel: Travel, names: list[str]) -> list[Route]:
    """A route's chance in each span of time, times the span's width, says how likely the walk is and how long."""
    named = {camera_code(name): name for name in names}
    edges = np.append(-OVERLAP_S, GAP_EDGES[GAP_EDGES <= LONGEST_WALK_S])
    chances = (travel.odds / (1 + travel.odds))[:, : len(edges) - 1]
    # What an unknown route would get is no evidence of a walk.
    excess = np.maximum(chances[2:] - chances[ELSEWHERE], 0)
    # Nor is the long, low tail: it is mostly the prior, and people who came back later.
    excess[excess < TAIL * excess.max(axis=1, keepdims=True)] = 0
    mass = np.cumsum(excess * np.diff(edges), axis=1)
    origins, destinations = route_ends(travel.routes[:-1])
    weights = np.where(origins == destinations, 0, mass[:, -1])
    found: list[Route] = []
    reached: set[str] = set()
    for index in np.argsort(-weights, kind="stable")[: min(MOST_ROUTES, np.count_nonzero(weights))]:
        origin, destination = named.get(origins[index]), named.get(destinations[index])
        weight = round(float(weights[index] / weights.max()), 3)
        if origin and destination and (weight > WEAK_ROUTE or not reached >= {origin, destination}):
            reached |= {origin, destination}
            shares = np.append(0, mass[index]) / weights[index]
            low, median, high = np.interp([0.25, 0.5, 0.75], shares, edges).clip(0).round(1).tolist()
            found.append(
                Route(origin=origin, destination=destination, seconds=median, quartiles=(low, high), weight=weight)
            )
    return found


def _versions(db: sqlite3.Connection, site: str, in_use: int | None) -> list[Version]:
    """The first model of each of the latest lenses, the latest few others, and the one in use."""
    query = """SELECT version, lens, effective_at, error, error_before, taught_pairs, labelled_pairs FROM view_models
        WHERE site = ? AND {} ORDER BY version DESC LIMIT ?"""
    firsts = db.execute(query.format("version = lens"), (site, LISTED_LENSES)).fetchall()
    others = db.execute(query.format("version != lens"), (site, KEPT_MODELS)).fetchall()
    present = db.execute(query.format("version = ?"), (site, in_use, 1)).fetchall()
    lenses = {row[0] for row in firsts[:KEPT_LENSES]}
    return [
        Version(
            version=version,
            effective_at=write_time(time),
            refitted=version == lens,
            error=error,
            error_before=before,
            taught_pairs=round(taught),
            labelled_pairs=labelled,
            kept=lens in lenses,
        )
        for version, lens, time, error, before, taught, labelled in sorted({*firsts, *others, *present}, reverse=True)
    ]
