"""What `reid run` tells its user on standard error: unusable lines, progress and a closing summary."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from reid.messages import Link, Rejected
from reid.stages.matcher import SiteStatus


class Report:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.stopped = False  # By a signal.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn()
        self._progress = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        self._task = self._progress.add_task("starting", total=None)
        self._started = time.monotonic()

    @contextmanager
    def progress(self, size: int | None, *, wanted: bool) -> Iterator[None]:
        self._progress.update(self._task, total=size)
        if wanted and self._console.is_terminal:
            with self._progress:
                yield
        else:
            yield

    def add(self, size: int, outputs: Iterable[object], counts: Counter[str]) -> None:
        self.counts += counts
        for output in outputs:
            if isinstance(output, Rejected):
                self.counts["rejected"] += 1
                self._console.print(f"{output.origin}: {output.detail}")
            elif isinstance(output, Link):
                self.counts["links"] += 1
                self.counts["sightings"] += output.revision == 1
        self._progress.update(self._task, advance=size, description=f"{self.counts['detections']:,} detections")

    def say(self, text: str) -> None:
        self._console.print(text)

    def nothing_was_usable(self) -> bool:
        return not any(self.counts[name] for name in ("links", "detections", "duplicates", "ignored", "labels"))

    def summarise(self, sites: list[SiteStatus]) -> None:
        counts, seconds = self.counts, time.monotonic() - self._started
        names = "detections", "duplicates", "ignored", "other_objects", "without_embedding", "labels", "rejected"
        taken = ", ".join(f"{counts[name]:,} {name}" for name in names if counts[name] or name == "detections")
        taken = taken.replace("_", " ")
        self._console.print(
            f"{taken} in {seconds:.1f} s: {counts['links']:,} links for {counts['sightings']:,} sightings"
        )
        for site in sites:
            waiting = f"; {site.waiting_labels:,} labels wait for their sightings" if site.waiting_labels else ""
            state = f"{len(site.cameras)} cameras, {site.gallery:,} sightings in the gallery, model {site.model}"
            self._console.print(f"site {site.site!r}: {state}{waiting}")
