"""`reid feed` turns recordings or Frigate's events into detections, and `reid annotate` writes the links back."""

import logging
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from reid.errors import ReidError
from reid_services.cli.options import Config, Prefix

TrackFiles = Annotated[
    list[Path] | None,
    Option("--tracks", metavar="FILE", help="A source's MOTChallenge file. Default: NAME.txt beside it."),
]
Cameras = Annotated[list[str] | None, Option("--camera", metavar="NAME", help="A source's name. Default: its file's.")]
Starts = Annotated[
    list[str] | None,
    Option("--start", metavar="TIME", help="When all sources, or each, began. Default: the first file's date."),
]
Rates = Annotated[
    list[float] | None, Option("--fps", metavar="N", help="Frames a second of all sources, or each. Default: its own.")
]
Site = Annotated[str | None, Option(metavar="NAME", help="The cameras' site.")]

say = partial(echo, err=True)


def feed(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Videos or folders of frames, one for each camera; or mqtt://HOST:PORT."),
    ],
    tracks: TrackFiles = None,
    cameras: Cameras = None,
    starts: Starts = None,
    rates: Rates = None,
    site: Site = None,
    frigate_url: Annotated[
        str | None, Option(metavar="URL", help="Frigate's API, such as http://frigate:5000, for an MQTT source.")
    ] = None,
    kafka: Annotated[bool, Option("--kafka", help="Send to Kafka, not to standard output.")] = False,
    bootstrap: Annotated[str | None, Option(metavar="HOST:PORT", help="Send to this Kafka broker.")] = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Turn videos with their tracks, or Frigate's events, into detections."""
    from reid_services.feeds import outlets, recordings
    from reid_services.feeds.crops import check_names
    from reid_services.settings import load_settings

    settings, counts = load_settings(config, bootstrap=bootstrap, prefix=prefix), Counter(detections=0)
    live = any("://" in source for source in sources)
    if live:
        from reid_services.feeds.frigate import follow_frigate

        if not sources[0].startswith(("mqtt://", "mqtts://")):
            raise ReidError("the only address that can be fed is mqtt:// or mqtts://; a stream needs the publisher")
        if not frigate_url or sources[1:] or tracks or cameras or starts or rates:
            raise ReidError("an MQTT source needs --frigate-url, and takes no other source or recording's option")
        check_names(site)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("reid_services").setLevel(settings.log_level.upper())
        detections = follow_frigate(sources[0], frigate_url, settings, site, counts)
    else:
        paths = [Path(source) for source in sources]
        opened = recordings.open_recordings(
            paths, tracks or [], cameras or [], starts or [], rates or [], site, settings.timezone, say
        )
        detections = recordings.detections(opened, counts, say)

    if kafka or bootstrap or prefix:
        (outlets.send_live if live else outlets.send_all)(detections, counts, settings)
    else:
        outlets.print_all(detections, counts)
    say(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if not live and not counts["detections"]:
        raise ReidError("no box lies in a frame; check that the tracks belong to this footage")


def annotate(
    links: Annotated[Path, Argument(help="The links of the fed sources; - is standard input.", allow_dash=True)],
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="As given to `reid feed`.")],
    out: Annotated[Path, Option(metavar="DIR", help="For CAMERA.txt, CAMERA.mp4 and identities.json.")],
    video: Annotated[bool, Option("--video", help="Also write each source with the identities drawn on.")] = False,
    tracks: TrackFiles = None,
    cameras: Cameras = None,
    starts: Starts = None,
    rates: Rates = None,
    site: Site = None,
    config: Config = None,
) -> None:
    """Write links back as MOTChallenge files with site-wide ids, and as videos. It takes `reid feed`'s options."""
    from reid_services.feeds.annotation import latest_links, write_results
    from reid_services.feeds.recordings import open_recordings
    from reid_services.files import read_messages
    from reid_services.settings import load_settings

    zone = load_settings(config).timezone
    opened = open_recordings(sources, tracks or [], cameras or [], starts or [], rates or [], site, zone, say)
    write_results(out, opened, latest_links(read_messages(links), say), say, video=video)
