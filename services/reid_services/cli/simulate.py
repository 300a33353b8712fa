"""`reid simulate`: something to try a deployment with."""

from typing import Annotated

from typer import Option, echo


def simulate(
    cameras: Annotated[int, Option(metavar="N", min=2, max=1000)] = 6,
    minutes: Annotated[float, Option(metavar="M", min=0.01, help="Default: a week.", show_default=False)] = 10_080,
) -> None:
    """Print a simulated site's detections as they happen. Pipe them to `reid send -` or `reid run -`."""
    import time

    from msgspec import json

    from reid.simulation import stream
    from reid.simulation.site import Site
    from reid.times import read_time, write_time

    shift = None
    for detection, _ in stream.simulate(
        Site(cameras=cameras, duration_s=60 * minutes, arrivals_per_minute=3 * cameras)
    ):
        seen = read_time(detection["time"], None)
        shift = time.time() - seen if shift is None else shift
        time.sleep(max(seen + shift - time.time(), 0))
        echo(json.encode(detection | {"time": write_time(seen + shift)}))
