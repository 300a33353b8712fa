"""What a user can set about the stages (docs/settings.md). Durations are in seconds."""

from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from reid.messages import Box

HOUR = 3600.0
DAY = 24 * HOUR

Seconds = Annotated[float, Meta(gt=0, le=3650 * DAY)]
Count = Annotated[int, Meta(ge=1)]
Channels = Literal["rgb", "bgr"]
Scaling = Literal["imagenet", "unit", "signed", "none"]
Device = Literal["auto", "cpu", "cuda"]


class CameraRules(Struct, frozen=True, forbid_unknown_fields=True):
    """Which of a camera's detections to pass over."""

    ignore: tuple[Box, ...] = ()  # Zones, in pixels. A box whose centre lies in one is passed over.
    min_width: float = 0
    min_height: float = 0
    min_score: float | None = None


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    min_probability: Annotated[float, Meta(gt=0, le=1)] = 0.5
    distance: Literal["gl", "kissme", "joint-bayesian", "cosine"] = "gl"
    self_teaching: bool = True
    prior: Path | None = None

    gallery_window: Seconds = HOUR
    gallery_size: Count = 100_000
    track_gap: Seconds = 15.0
    timezone: ZoneInfo | None = None
    format: Literal["reid", "deepstream", "dlstreamer"] = "reid"
    person_classes: tuple[str, ...] = ("person", "people", "pedestrian")
    cameras: dict[str, CameraRules] = {}
    max_sites: Count = 32
    max_cameras: Count = 5000

    keep_detections: Seconds = 6 * HOUR
    keep_sightings: Seconds = 3 * DAY
    keep_links: Seconds = 30 * DAY

    network: str = "resnet50"  # A preset or a file (docs/networks.md).
    network_input: Literal["torchreid", "youtu", "fastreid", "intel"] | None = None
    network_size: Annotated[str, Meta(pattern=r"\A[0-9]{1,4} ?[xX×] ?[0-9]{1,4}\Z")] | None = None
    network_channels: Channels | None = None
    network_scaling: Scaling | None = None
    network_last_stride: Literal[1, 2] | None = None
    device: Device = "auto"
    precision: Literal["int8", "float"] = "int8"
    weights: Path | None = None
    cache: Path | None = None
