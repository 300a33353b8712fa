"""The matcher's part at one site: keeping the gallery, and choosing when to look at a sighting again."""

import numpy as np

from reid.arrays import Floats
from reid.errors import UnusableError
from reid.events import Event, Verdict
from reid.linking.corrections import Corrections
from reid.linking.evidence import Evidence
from reid.linking.gallery import Cohort, Gallery
from reid.linking.linker import Linker
from reid.linking.questions import Questions
from reid.linking.register import Register
from reid.messages import Command, Link, Question
from reid.settings import Settings
from reid.site.follower import SiteFollower
from reid.site.sightings import Sighting
from reid.store import Store

# By this long after a track's end, the person has often been seen at the next camera.
SECOND_LOOK_S = 50.0
SURE = 0.98  # A link this sure is left alone until then.
SWEEP_S = 10.0
# While the gallery is this small the model changes fast, and each new lens reopens every decision.
YOUNG_GALLERY = 200
REFOCUS_STEP = 4096


class SiteMatcher(SiteFollower[Link | Question | Command]):
    def __init__(self, site: str, settings: Settings, store: Store, name: str) -> None:
        super().__init__(site, settings, store, name)
        self._store, self._name = store, name
        keep = max(settings.keep_sightings, settings.gallery_window)
        self._seats = store.table(f"{name}/gallery", float, keep, renew=True)  # When a second look is due, or 0.
        self._cohorts = store.table(f"{name}/cohort", Cohort, keep, renew=True)
        self._swept_at = self.now
        self._newcomers = 0  # Since the cohort was chosen.
        self._grown = self.model is None  # Since all decisions were last reopened. A label alone does not reopen them.
        self._open_gallery()

    def gallery_size(self) -> int:
        return int(np.count_nonzero(self.gallery.column("stop") >= self.now - self.settings.gallery_window))

    def on_crop(self, sighting: Sighting, look: Floats, vector: Floats, earlier: Floats | None) -> None:
        arriving = sighting.id not in self.gallery
        self.gallery.put(sighting, look)
        if arriving:
            self._register.enrol(sighting)
            self._seats.put(sighting.id, 0.0)
            self._newcomers, self._grown = self._newcomers + 1, True
            if self.gallery.lens and self._newcomers > len(self.gallery.cohort.ids) // 4:
                self._renew_cohort()
        if _has_doubled(sighting) and self._is_in_doubt(sighting.id):
            self._review(sighting.id)
        self._check_frame(sighting)
        self._publish()

    def on_extent(self, sighting: Sighting) -> None:
        if sighting.id in self.gallery:
            self.gallery.put(sighting)
            self._check_frame(sighting)
            self._publish()

    def on_close(self, sighting: Sighting) -> None:
        if sighting.id in self.gallery:
            self.gallery.put(sighting)
            if not _has_doubled(sighting) and self._is_in_doubt(sighting.id):
                self._review(sighting.id, closing=True)
            due = max(sighting.heard + SECOND_LOOK_S, self.now)
            self._seats.put(sighting.id, due)
            self.call_at(due, self._look_again, sighting.id)
        if self._register.get(sighting.id):
            self._register.touch(sighting.id)
        self._publish()

    def on_label(self, a: str, b: str, verdict: Verdict) -> None:
        if self._register.get(a) and self._register.get(b):
            self._questions.answer(a, b, verdict.same)
            self._corrections.apply(a, b, verdict.same)
            self._publish()

    def on_command(self, command: Command) -> None:
        if command.action == "forget":
            self._forget(command.identity or "")
        elif command.action == "erase":  # State rebuilt from the topics may have them under another identity.
            self._erase([id for id in command.sightings if not self.sightings.is_erased(id)])
        elif command.action == "reset":
            self.forget_space()
            self._seats.clear()
            self._cohorts.clear()
            self._open_gallery()

    def on_model(self) -> None:
        if self.model and self.gallery.lens and self.gallery.lens.version == self.model.lens.version:
            self._evidence.model = self.model
        else:
            self._refocus()

    def after_event(self, event: Event) -> None:
        if self.model and self.gallery.lens and self.gallery.lens.version != self.model.lens.version:
            self._refocus()
        if abs(self.now - self._swept_at) >= SWEEP_S or len(self.gallery) > self.settings.gallery_size:
            self._swept_at, settings = self.now, self.settings
            # A little room, so that a full gallery is not swept at each event.
            most = settings.gallery_size - settings.gallery_size // 100
            for id in self.gallery.surplus(self.now, settings.gallery_window, most, settings.keep_sightings):
                self._unseat(id)

    def has_expired(self, id: str) -> bool:
        return self._register.get(id) is not None

    def _open_gallery(self) -> None:
        where = self.settings, self._store, self._name
        self.gallery = gallery = Gallery(self.sightings)
        self._evidence = Evidence(gallery, self.settings.gallery_window)
        self._register = Register(self.site, *where, self.sightings, gallery)
        self._linker = Linker(gallery, self._evidence, self._register, self.labels, self.settings.min_probability)
        self._corrections = Corrections(*where, self._linker)
        self._questions = Questions(self.site, *where, self._linker)
        seated = [(sighting, due) for id, due in self._seats.items() if (sighting := self.sightings.get(id))]
        for sighting, due in sorted(seated, key=lambda each: each[0].start):
            gallery.put(sighting)
            self._register.enrol(sighting)
            if due:
                self.call_at(due, self._look_again, sighting.id)
        if self.model:
            self._evidence.model = self.model
            gallery.focus(self.model.lens)
            if cohort := self._cohorts.get(""):
                gallery.use_cohort(cohort)
            else:
                self._renew_cohort()

    def _refocus(self) -> None:
        """A large gallery is projected anew a part at a time, while the old model serves."""
        if self.model and self.gallery.focus(self.model.lens, REFOCUS_STEP if self.gallery.lens else None):
            self._evidence.model = self.model
            self._renew_cohort()
            if self._grown and len(self.gallery) <= YOUNG_GALLERY:
                self._grown = False
                for id in sorted(self.gallery.ids, key=self.gallery.order):
                    self._review(id, merging=True)
                self._publish()

    def _renew_cohort(self) -> None:
        self._newcomers = 0
        calibration = self._evidence.model.calibration
        self._cohorts.put("", self.gallery.renew_cohort(calibration.same_camera, calibration.usual_crowd))

    def _review(self, id: str, *, closing: bool = False, merging: bool = False) -> None:
        if self.gallery.lens:
            self._linker.review(id, closing=closing, merging=merging)

    def _is_in_doubt(self, id: str) -> bool:
        support = self._register[id].support
        return support is None or support.probability < SURE

    def _look_again(self, id: str) -> None:
        if self._seats.get(id) and id in self.gallery:
            self._seats.put(id, 0.0)
            if self.gallery.lens:
                doubts = self._linker.review(id, merging=True)
                self._publish()
                self.outputs += self._questions.ask(id, doubts, self.front.latest)

    def _check_frame(self, sighting: Sighting) -> None:
        """Two open tracks that were taken for one person may turn out to be in one frame."""
        identities = self.gallery.identity
        for other in self.sightings.open[sighting.camera].values():
            if other.id != sighting.id and identities.get(other.id) == identities[sighting.id]:
                later = max(other.id, sighting.id, key=self.gallery.order)
                if self.gallery.any_together([other.id], [sighting.id]) and len(self.labels.group(later)) == 1:
                    self._review(later)

    def _forget(self, identity: str) -> None:
        ids = self._register.members(identity)
        if not ids:
            raise UnusableError("command", f"the site has no identity {identity[:40]!r}")
        self._erase(ids)
        self.outputs.append(Command("erase", self.site, sightings=ids))

    def _erase(self, ids: list[str]) -> None:
        known = [id for id in ids if self._register.get(id)]
        self.outputs += [self._register.erase(id, self._version(), self.front.latest) for id in known]
        for id in ids:
            if id in self.gallery:
                self._unseat(id)
            self.sightings.erase(id)
            for other in self.labels.erase(id):
                self._corrections.erase(id, other)
        if ids and self.gallery.lens:
            self._renew_cohort()

    def _unseat(self, id: str) -> None:
        self.gallery.remove(id)
        self._seats.delete(id)
        if not (sighting := self.sightings.get(id)) or not sighting.open:
            self.sightings.drop_look(id)

    def _publish(self) -> None:
        self.outputs += self._register.publish(self._version(), self.front.latest)

    def _version(self) -> int:
        return self._evidence.model.version if self.gallery.lens else 0


def _has_doubled(sighting: Sighting) -> bool:
    """Its latest crop was the 1st, 2nd, 4th and so on, each of which brings a review."""
    return sighting.count.bit_count() == 1
