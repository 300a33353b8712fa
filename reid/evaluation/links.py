"""Score published links against the truth, detection by detection, so that track numbers need not be clean."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.stats import mannwhitneyu

from reid.errors import ReidError
from reid.evaluation.attribution import attribute
from reid.evaluation.streams import Known, Message, camera_of, runs, times_of, track_of, tracks
from reid.times import read_time

PROMPT_S = 3
CLOCK_SLACK_S = 5


@dataclass(frozen=True)
class LinkScore:
    """Shares are in per cent, and None where there is nothing to measure. Detections of nobody are not scored."""

    idf1: float  # Detections that are right under the best one-to-one map of identities to people.
    precision: float | None  # Over pairs of passes at different cameras that share an identity.
    recall: float | None
    calibration_error: float | None  # The mean gap between `probability` and how often `previous` is right.
    probability_auc: float | None  # How often a right link has a higher probability than a wrong one.
    linked: float  # Sightings that share their identity with another.
    linked_to_nobody: float  # Sightings that share their identity with a poster or a false detection.
    in_time: float  # Sightings with a link by the deadline.
    prompt: float  # Sightings whose first link came within PROMPT_S of their start.
    links_per_sighting: float
    sightings: int


def score_links(links: Iterable[Message], stream: Iterable[Known], deadline_s: float | None = 60) -> LinkScore:
    """Score each sighting's last link that was decided within the deadline of its `last_seen`.

    Links come in the order published. A sighting with no link in time is a stranger. So is the part of a track that
    no sighting holds, and each untracked detection that none holds. A duplicate detection counts once.
    """
    known = list({_content(detection): (detection, person) for detection, person in stream}.values())
    if all(person is None for _, person in known):
        raise ReidError("the stream shows no person, so there is nothing to score")
    times = times_of(known)
    histories: dict[str, list[Message]] = defaultdict(list)
    for link in links:
        histories[link["sighting"]].append(link)

    sightings = _sightings(known, times, [history[-1] for history in histories.values()])
    shown: dict[Hashable, Counter[int | None]] = defaultdict(Counter)
    for sighting, (_, person) in zip(sightings, known, strict=True):
        shown[sighting][person] += 1
    person_of = {sighting: people.most_common(1)[0][0] for sighting, people in shown.items()}
    real = {sighting: person for sighting, person in person_of.items() if person is not None}

    standing, prompt = _timely(histories, math.inf if deadline_s is None else deadline_s)
    identity_of = {each: standing.get(each, {}).get("identity") or ("stranger", each) for each in person_of}
    identities = [identity_of[sighting] for sighting in sightings]
    sizes = Counter(identity_of.values())
    tainted = {identity_of[sighting] for sighting in person_of.keys() - real.keys()}

    def share(count: int) -> float:
        return 100 * count / max(len(real), 1)

    return LinkScore(
        _idf1(identities, [person for _, person in known]),
        *_pair_scores(identities, known, times),
        *_probability_scores(standing, real),
        linked=share(sum(sizes[identity_of[sighting]] > 1 for sighting in real)),
        linked_to_nobody=share(sum(identity_of[sighting] in tainted for sighting in real)),
        in_time=share(len(real.keys() & standing.keys())),
        prompt=share(len(real.keys() & prompt)),
        links_per_sighting=sum(len(each) for name, each in histories.items() if name in real) / max(len(real), 1),
        sightings=len(real),
    )


def _content(detection: Message) -> Hashable:
    appearance = detection.get("crop") or tuple(detection.get("embedding", ()))
    return camera_of(detection), track_of(detection), detection["time"], tuple(detection.get("box") or ()), appearance


def _sightings(stream: Sequence[Known], times: Sequence[float], latest: Sequence[Message]) -> list[Hashable]:
    """Each line's published sighting or, failing that, the first line of its track, or the line itself."""
    owners = attribute([detection for detection, _ in stream], times, latest)
    first_lines = {line: track[0] for track in tracks(stream, times) for line in track}
    return [owners.get(line, first_lines.get(line, line)) for line in range(len(stream))]


def _timely(histories: dict[str, list[Message]], deadline_s: float) -> tuple[dict[Hashable, Message], set[Hashable]]:
    """Each sighting's last link by the deadline, and the sightings whose first link was prompt."""
    offsets = _clock_offsets([history[0] for history in histories.values()])
    standing: dict[Hashable, Message] = {}
    prompt: set[Hashable] = set()
    for sighting, history in histories.items():
        latest = history[-1]
        offset = offsets[camera_of(latest)]
        for link in history:
            since_start = _seconds_after(link, latest["first_seen"]) - offset
            if since_start < -CLOCK_SLACK_S:  # A link dated well before its sighting began is not believed.
                continue
            if since_start <= PROMPT_S:
                prompt.add(sighting)
            if _seconds_after(link, latest["last_seen"]) - offset <= deadline_s:
                standing[sighting] = link
    return standing, prompt


def _clock_offsets(first_links: Iterable[Message]) -> dict[tuple[str, str], float]:
    """How far each camera's clock is behind its site's.

    That is the camera's median lag from `last_seen` to a first link, less the lag of the site's most punctual camera,
    so that a worker which is late everywhere is not excused.
    """
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for link in first_links:
        site, camera = camera_of(link)
        samples[site][camera].append(_seconds_after(link, link["last_seen"]))
    offsets: dict[tuple[str, str], float] = {}
    for site, cameras in samples.items():
        lags = {camera: median(sample) for camera, sample in cameras.items()}
        least = min(lags.values(), key=abs)
        offsets |= {(site, name): lag - least if abs(lag - least) > CLOCK_SLACK_S else 0 for name, lag in lags.items()}
    return offsets


def _seconds_after(link: Message, moment: str) -> float:
    return round(read_time(link["decided_at"], None) - read_time(moment, None), 3)


def _idf1(identities: Sequence[Hashable], people: Sequence[int | None]) -> float:
    overlap = Counter(pair for pair in zip(people, identities, strict=True) if pair[0] is not None)
    rows, columns = _numbered(person for person, _ in overlap), _numbered(identity for _, identity in overlap)
    # Each person gets a spare identity worth nothing, so that a full matching exists. A weight may not be 0.
    weights = sparse.csr_array((np.array(list(overlap.values())) + 1.0, (rows, columns)))
    padded = sparse.hstack([weights, sparse.eye_array(weights.shape[0])], format="csr")
    matched = padded[min_weight_full_bipartite_matching(padded, maximize=True)] - 1
    return 100 * float(matched.sum()) / overlap.total()


def _numbered(names: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(name, len(numbers)) for name in names]


def _pair_scores(
    identities: Sequence[Hashable], stream: Sequence[Known], times: Sequence[float]
) -> tuple[float | None, float | None]:
    """Precision and recall. Each true pass weighs 1, shared among its detections, however the tracker cut it up."""
    passes = runs((None if person is None else (person, camera_of(each)) for each, person in stream), times)

    def cross_camera_pairs(groups: Sequence[Hashable]) -> float:
        weights: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
        for lines in passes:
            for line in lines:
                weights[groups[line]][camera_of(stream[line][0])] += 1 / len(lines)
        return sum(sum(seen.values()) ** 2 - sum(each**2 for each in seen.values()) for seen in weights.values()) / 2

    people = [person for _, person in stream]
    right = cross_camera_pairs(list(zip(identities, people, strict=True)))
    claimed, real = cross_camera_pairs(identities), cross_camera_pairs(people)
    return 100 * right / claimed if claimed else None, 100 * right / real if real else None


def _probability_scores(
    standing: dict[Hashable, Message], real: dict[Hashable, int]
) -> tuple[float | None, float | None]:
    """Expected calibration error over ten equal bins, and the area under the ROC curve."""
    claims = [
        (link["probability"], real[sighting] == real[link["previous"]["sighting"]])
        for sighting, link in standing.items()
        if link.get("previous") and link.get("probability") is not None
        if sighting in real and link["previous"]["sighting"] in real
    ]
    if not claims:
        return None, None
    probability, right = np.array(claims, float).T
    gaps = np.bincount(np.minimum(10 * probability, 9).astype(int), probability - right)
    good, bad = probability[right == 1], probability[right == 0]
    auc = 100 * float(mannwhitneyu(good, bad).statistic) / (good.size * bad.size) if good.size and bad.size else None
    return 100 * float(np.abs(gaps).sum()) / len(claims), auc
