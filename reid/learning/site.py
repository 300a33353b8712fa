"""The trainer's part at one site: gathering what its sightings and labels teach, and publishing models."""

import math
from collections import Counter

import numpy as np
from msgspec import Struct, structs
from scipy.special import expit

from reid.arrays import Floats
from reid.errors import UnusableError
from reid.events import End, Event, Target, Tick, Verdict, unpack_vector
from reid.learning.cameras import Cameras
from reid.learning.fitting import LEAST_PEOPLE, fit_scorer, held_out_error, is_good_enough, passes
from reid.learning.history import History
from reid.learning.mining import Miner, Pair
from reid.learning.schedule import Schedule
from reid.learning.statistics import SiteSums
from reid.messages import Command, Rejected
from reid.metric.storage import SiteModel
from reid.model import Model
from reid.model.lens import CameraMeans, Lens
from reid.settings import Settings
from reid.site.follower import SiteFollower
from reid.site.labels import pair_key
from reid.site.sightings import Sighting
from reid.store import Store

TRACK_PAIRS = 3
GLIMPSE_WEIGHT = 0.15  # Beside a tracked sighting, lest false detections decide what people look like.
HELD_OUT_EVERY, HELD_OUT_PAIRS = 5, 48
LEAST_LABEL_WEIGHT = 0.2


class Notes(Struct):
    """The part of the trainer's progress that names sightings, and so expires."""

    fresh: list[str] = []  # Closed, and not yet studied.
    held_out: list[tuple[str, str]] = []
    mined: int = 0


class SiteTrainer(SiteFollower[Model]):
    def __init__(
        self, site: str, settings: Settings, store: Store, name: str, *, prior: SiteModel | None, counts: Counter[str]
    ) -> None:
        super().__init__(site, settings, store, name)
        self._store, self._name, self._prior, self._counts = store, name, prior, counts
        self._schedules = store.table(f"{name}/schedule", Schedule)
        self._notebook = store.table(f"{name}/notes", Notes, settings.keep_sightings, renew=True)
        self._schedule, self._notes = self._schedules.get("") or Schedule(), self._notebook.get("") or Notes()
        self.sums, self.cameras = SiteSums(settings, store, name), Cameras(store, name)
        self._history = History(store, name)
        # The latest model is the one in use too, unless the site is pinned to another.
        self.latest = self._history.latest()
        self._miner = Miner(settings, store, name, self.sightings, self.latest)

    def on_crop(self, sighting: Sighting, look: Floats, vector: Floats, earlier: Floats | None) -> None:
        if self._schedule.restored:
            self._take_up_backup()
        if earlier is not None and self.settings.self_teaching and sighting.count <= TRACK_PAIRS + 1:
            # Welford's step: a track's rows add up to its scatter about its own mean.
            row = (vector - earlier) * math.sqrt(1 - 1 / sighting.count)
            self.sums.add(f"self {sighting.id}", "taught", row)
        if self.latest is None and self._usable_prior():
            self._learn(lens=True)

    def on_extent(self, sighting: Sighting) -> None:
        pass

    def on_close(self, sighting: Sighting) -> None:
        if sighting.id not in self._miner.gallery and sighting.id not in self._notes.fresh:
            self._notes.fresh.append(sighting.id)
            self._notebook.put("", self._notes)

    def on_label(self, a: str, b: str, verdict: Verdict) -> None:
        changed = self.sums.withdraw_label(pair_key(a, b))
        sides = [side for id, target in ((a, verdict.a), (b, verdict.b)) if (side := self._side(id, target))]
        if verdict.same is not None and len(sides) == 2:
            looks, cameras = np.array([look for look, _ in sides]), [camera for _, camera in sides]
            centred = self.latest.lens.means.centre(looks, cameras) if self.latest else looks
            weight = self._plausibility(looks, cameras) if verdict.same else 1.0
            self.sums.add_label(pair_key(a, b), centred[0] - centred[1], verdict.same, weight)
            changed = True
        if changed and not self._schedule.labelled:
            self._schedule.labelled = verdict.arrival, self.now
            self._schedules.put("", self._schedule)

    def on_command(self, command: Command) -> None:
        if command.action == "erase":
            self._erase(set(command.sightings))
        elif command.action == "reset":
            self.forget_space()
            self._unlearn()
        elif command.action in ("pin", "unpin"):
            self.take_up_models(self.front.latest + 1)
            if self.model is None or self.latest is None:
                raise UnusableError("command", "the site has no model yet")
            pinned = (
                self.model if command.model in (None, self.model.version) else self._history.get(command.model or 0)
            )
            self._schedule.pinned = command.action == "pin"
            self._schedules.put("", self._schedule)
            self._publish(structs.replace(pinned, pinned=True) if self._schedule.pinned else self.latest)

    def on_model(self) -> None:
        pass

    def after_event(self, event: Event) -> None:
        schedule, fresh = self._schedule, len(self._notes.fresh)
        if isinstance(event, End):
            if fresh or schedule.labelled or schedule.unsettled:
                self._learn(lens=True, settle=True)
        elif schedule.labels_are_due(event.arrival, self.now) or (
            isinstance(event, Tick) and schedule.settling_is_due(self.now, self.settings.keep_sightings)
        ):
            self._learn(lens=True)
        elif schedule.study_is_due(fresh, self.now):
            self._learn(lens=self.latest is None)

    def _learn(self, *, lens: bool, settle: bool = False) -> None:
        schedule, miner = self._schedule, self._miner
        looks = {id: look for id in self._notes.fresh if (look := self.sightings.look(id)) is not None}
        fresh = [sighting for id in looks if (sighting := self.sightings.get(id))]
        self._notes.fresh = []
        schedule.studied, schedule.studied_at = schedule.studied + len(fresh), self.now
        if fresh:
            self._take_in(fresh, np.array([looks[sighting.id] for sighting in fresh]))
        if self.latest and fresh:
            miner.renew_cohort()
            self._teach(miner.study([sighting.id for sighting in fresh], self.latest), self.latest.lens.means)
        if lens or schedule.lens_is_due(self.now):
            if model := self._fit(settle):
                self._issue(model)
        elif self.latest:
            calibration, travel = miner.findings()
            self._issue(
                structs.replace(self.latest, version=schedule.version + 1, calibration=calibration, travel=travel)
            )
        self._schedules.put("", schedule)
        self._notebook.put("", self._notes)

    def _take_in(self, fresh: list[Sighting], looks: Floats) -> None:
        cameras = [sighting.camera for sighting in fresh]
        self._miner.admit(fresh, looks, self.now)
        weights = np.array([GLIMPSE_WEIGHT if sighting.glimpsed else 1.0 for sighting in fresh])
        weights /= weights.mean()
        self.cameras.add(looks, cameras, weights)
        if means := self.cameras.means(None, set(cameras)):
            for sighting, look, weight in zip(fresh, means.centre(looks, cameras), weights.tolist(), strict=True):
                self.sums.add(f"self {sighting.id}", "total", look, weight)

    def _teach(self, pairs: list[Pair], means: CameraMeans) -> None:
        notes = self._notes
        for pair in pairs if self.settings.self_teaching else ():
            if pair.b in self.labels.apart_from([pair.a]):
                continue
            notes.mined += 1
            if notes.mined % HELD_OUT_EVERY == 0:
                notes.held_out.append((pair.a, pair.b))
                if len(notes.held_out) <= HELD_OUT_PAIRS:
                    continue
                pair = Pair(*notes.held_out.pop(0), pair.probability)
            if (a := self._side(pair.a)) and (b := self._side(pair.b)):
                centred = means.centre(np.array([a[0], b[0]]), [a[1], b[1]])
                row = (centred[0] - centred[1]) / math.sqrt(2)
                self.sums.add(f"self {pair.a} {pair.b}", "taught", row, pair.probability)

    def _fit(self, settle: bool) -> Model | None:
        """A lens that fails the check keeps the old scorer."""
        schedule, prior, space = self._schedule, self._usable_prior(), self.front.space
        settle |= schedule.settling_is_due(self.now, self.settings.keep_sightings)
        schedule.unsettled = not settle
        schedule.fitted, schedule.fitted_at, schedule.labelled = schedule.studied, self.now, None
        means = self.cameras.means(prior.statistics.mean if prior else None)
        if means is None or space is None:
            return None
        weights = self.sums.weights()
        needed = settle or prior or round(weights["total"]) >= LEAST_PEOPLE
        statistics = self.sums.statistics(len(means.site), settle=settle) if needed else None
        wanted = None if is_good_enough(self.latest) else statistics
        lens = Lens(schedule.version + 1, means, fit_scorer(self.settings, len(means.site), wanted, prior).to_arrays())
        self._counts["fits"] += 1
        errors = None
        if self.latest:
            kept = structs.replace(lens, scorer_arrays=self.latest.lens.scorer_arrays)
            new, old = (held_out_error(each, self._notes.held_out, self.sightings) for each in (lens, kept))
            if new is not None and old is not None:
                errors = new, old
                if not passes(new, old):
                    lens, errors = kept, (old, old)
                    self._counts["refused_models"] += 1
        self._miner.gallery.focus(lens)
        self._miner.renew_cohort()
        pairs = weights["taught"], round(weights["labelled"])
        return Model(self.site, lens.version, 0, space, lens, *self._miner.findings(), errors, *pairs)

    def _usable_prior(self) -> SiteModel | None:
        """One site in another space must not stop the others, so it only goes without."""
        if self._prior and self.front.space not in (None, self._prior.space):
            detail = (
                f"it was fitted in the embedding space {self._prior.space}, but site {self.site!r} works in "
                f"{self.front.space} and learns without it: fit it again with the same network"
            )
            self.outputs.append(Rejected("the `prior`", "command", detail))
            self._prior = None
        return self._prior

    def _issue(self, model: Model) -> None:
        self.latest, self._schedule.version = model, model.version
        self._history.add(self.latest)
        if not self._schedule.pinned:
            self._publish(self.latest)

    def _publish(self, model: Model) -> None:
        model = structs.replace(model, effective_at=self.front.latest)
        self.handle(model)
        self.outputs.append(model)

    def _side(self, id: str, target: Target | None = None) -> tuple[Floats, str] | None:
        """A look and its camera."""
        if target and target.vector:
            return unpack_vector(target.vector), target.camera or ""
        sighting, look = self.sightings.get(id), self.sightings.look(id)
        return None if sighting is None or look is None else (look, sighting.camera)

    def _plausibility(self, looks: Floats, cameras: list[str]) -> float:
        """A matching pair that looks nothing alike is more often a slip of the finger, and would teach nonsense."""
        if self.latest is None:
            return 1.0
        evidence = self.latest.calibration.evidence(self.latest.usual_likeness(looks, cameras))
        return max(float(expit(evidence[0] + 4)), LEAST_LABEL_WEIGHT)

    def _erase(self, ids: set[str]) -> None:
        withdrawn = False
        for id in sorted(ids):
            self._miner.erase(id)
            self.sightings.erase(id)
            for other in self.labels.erase(id):
                withdrawn |= self.sums.withdraw_label(pair_key(id, other))
        self.sums.erase(ids)
        self._notes.held_out = [pair for pair in self._notes.held_out if not ids.intersection(pair)]
        self._notes.fresh = [id for id in self._notes.fresh if id not in ids]
        self._notebook.put("", self._notes)
        if withdrawn:  # The rows that take the labels out hold the person's look too, until they are settled.
            self._learn(lens=True, settle=True)

    def _take_up_backup(self) -> None:
        self._schedule.restored = False
        self._schedules.put("", self._schedule)
        if self.latest and self.latest.space == self.front.space:
            self._publish(self.latest)
        else:
            detail = f"it was dropped, since site {self.site!r} works in another embedding space, {self.front.space}"
            self.outputs.append(Rejected("the restored backup", "command", detail))
            self._unlearn()

    def _unlearn(self) -> None:
        for part in (self.sums, self.cameras, self._history, self._miner):
            part.clear()
        self._schedule, self._notes, self.latest = Schedule(self._schedule.version), Notes(), None
        self._schedules.put("", self._schedule)
        self._notebook.put("", self._notes)
        self._miner = Miner(self.settings, self._store, self._name, self.sightings, None)
