"""Simulating the site, running the worker on it, and scoring its links."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from msgspec import json
from rich.console import Console

from reid.embedding.network import network_for
from reid.evaluation.links import score_links
from reid.evaluation.streams import Known
from reid.simulation.site import Site
from reid.simulation.stream import START, simulate
from reid.times import read_time
from reid_services.demo.picture import draw_identities, linked_groups
from reid_services.embedded.running import run_files
from reid_services.settings import ServiceSettings

# The first minutes are scored. The rest is there to be played live behind the console.
SITE = Site(cameras=6, duration_s=8 * 3600, arrivals_per_minute=12, track_s=(1.5, 4), staff=0.08)
SCORED_S = 480


def play(settings: ServiceSettings, folder: Path, state: Path | None) -> bool:
    """False if it was interrupted."""
    say = Console(markup=False, highlight=False, soft_wrap=True).print
    stream = list(takewhile(lambda known: seconds_in(known) < SCORED_S, simulate(SITE)))
    say(
        f"This site is simulated: {len({person for _, person in stream})} drawn people pass {SITE.cameras} "
        f"differently lit cameras in {SCORED_S // 60} minutes. The network and the pipeline are the real ones.",
        style="bold",
    )
    with Console(stderr=True).status("Loading ResNet-50. The first time, it is downloaded and compiled."):
        network_for(settings)
    folder.mkdir(exist_ok=True)
    detections, out, picture = folder / "detections.jsonl", folder / "links.jsonl", folder / "identities.png"
    _write_lines(detections, stream)
    out.unlink(missing_ok=True)
    if run_files(settings, detections, None, out, state).stopped:
        return False

    links = json.Decoder().decode_lines(out.read_bytes())
    score = score_links(links, stream)
    draw_identities(linked_groups(links, stream), picture)
    say(f"\nScore on the simulated site, with no labels: IDF1 {score.idf1:.1f}", style="bold")
    say(f"  {score.precision or 0:.1f}% of the pairs linked across cameras are right")
    say(f"  {score.recall or 0:.1f}% of the true pairs were found")
    say(f"  {score.prompt:.1f}% of the sightings had a link within 3 s")
    say(f"Who was linked to whom: {picture}\nInput and output: {detections}, {out}")
    return True


def seconds_in(known: Known) -> float:
    return read_time(known[0]["time"], None) - START


def _write_lines(path: Path, stream: Iterable[Known]) -> None:
    path.write_bytes(json.Encoder().encode_lines(detection for detection, _ in stream))
