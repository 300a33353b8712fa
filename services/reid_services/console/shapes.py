"""The API's JSON. Times are RFC 3339 in UTC."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictBool

from reid.messages import DEFAULT_SITE, Box, Reason
from reid_services.console.desk import Role

Name = Annotated[str, Field(min_length=1, max_length=200)]
Number = Annotated[int, Field(ge=0, lt=2**53)]


class Mention(BaseModel):
    sighting: str
    camera: str
    track: str | None


class Sighting(BaseModel):
    """A sighting's latest link, as in the links topic, and what the console adds."""

    site: str
    sighting: str
    camera: str
    track: str | None
    first_seen: str
    last_seen: str
    identity: str
    previous: Mention | None
    probability: float | None
    distance: float | None
    reason: Reason
    revision: int
    model: int
    decided_at: str
    box: Box | None
    start: str = Field(description="`first_seen` by the site's clock, where the camera's is off.")
    stop: str
    pictures: list[str] = Field(description="The crops that are still kept, for /api/crops/{id}.")


class Links(BaseModel):
    links: list[Sighting] = Field(description="In the order in which they changed.")
    cursor: int = Field(description="Give this as `after` to get what has changed since.")


class Identity(BaseModel):
    identity: str
    site: str
    count: int
    sightings: list[Sighting] = Field(description="In order of time. A page of them, counted from the latest.")


class Found(BaseModel):
    sightings: list[Sighting] = Field(description="The latest first or, in a search by likeness, the most alike.")
    more: bool = Field(default=False, description="There is another page.")
    reached: str | None = Field(
        default=None, description="A search by likeness stopped short, and went back only this far."
    )


class Question(BaseModel):
    a: Sighting = Field(description="The earlier of the two.")
    b: Sighting
    probability: float
    gap: float = Field(description="Seconds from the end of `a` to the start of `b`. Negative if they overlap.")


class Questions(BaseModel):
    questions: list[Question]
    waiting: int = Field(description="Open questions at the site, counted up to 10,000.")


class Side(BaseModel):
    """`sighting`, or else `camera`, `track` and any `time` within the track."""

    sighting: Name | None = None
    camera: Name | None = None
    track: Name | Number | None = None
    time: Name | float | None = None


class NewLabel(BaseModel):
    a: Side
    b: Side
    same: StrictBool | None = Field(description="Null withdraws the label.")
    site: Name | None = Field(default=None, description="Needed only to find a side by its track.")


class SentLabel(BaseModel):
    a: str
    b: str
    same: bool | None
    time: str


class Sent(BaseModel):
    labels: list[SentLabel]


class Skip(BaseModel):
    a: Name
    b: Name
    skipped: StrictBool = Field(default=True, description="False takes a skip back.")


class Pair(BaseModel):
    same: bool | None = Field(description="The label that stands.")
    time: str | None = Field(description="Of the latest label that has come back from the stages.")
    refusal: str | None = Field(description="Why that label was not taken.")
    linked: bool = Field(description="The two have one identity now.")


class Join(BaseModel):
    other: Name


class Pin(BaseModel):
    site: Name = DEFAULT_SITE
    version: Number | None = Field(default=None, description="By default, the model in use.")


class Refusal(BaseModel):
    number: int
    detail: str


class Status(BaseModel):
    name: str
    role: Role
    sites: dict[str, int | None] = Field(description="Each with the version of its model.")
    problem: str | None = Field(description="Why the pages may be out of date.")
    refusal: Refusal | None = Field(description="The latest command that the stages refused.")


class Camera(BaseModel):
    camera: str
    rate: float = Field(description="Detections a minute, over the last five.")
    counts: list[int] = Field(description="Detections in each of the last 30 minutes, the present one last.")
    last_message: str = Field(description="By the camera's clock.")
    silence: float = Field(description="Seconds since then, by the wall clock.")
    offset: float = Field(description="Seconds by which its clock is behind the site's. Under five count as none.")


class Version(BaseModel):
    version: int
    effective_at: str
    refitted: bool = Field(description="It has a new metric. The others renew only calibration and travel times.")
    error: float | None = Field(description="On held-out pairs: how often a stranger is nearer than the partner.")
    error_before: float | None = Field(description="The previous metric's, on the same pairs.")
    taught_pairs: int
    labelled_pairs: int
    kept: bool = Field(description="The trainer still has it, so it can be pinned.")


class Bin(BaseModel):
    probability: float = Field(description="The mean that we stated.")
    share: float = Field(description="Of the answers that were `same`.")
    answers: int


class Route(BaseModel):
    origin: str
    destination: str
    seconds: float = Field(description="The median walk, leaving out rare long ones. It is 0 where views overlap.")
    quartiles: tuple[float, float]
    weight: float = Field(description="How likely the walk is, with 1 for the likeliest.")


class Learning(BaseModel):
    version: int | None = Field(description="In use.")
    pinned: bool
    versions: list[Version] = Field(description="The latest first.")
    labels: int = Field(description="Pairs labelled, of the sightings that are still kept.")
    moved: int = Field(description="Sightings that a label has moved to another identity.")
    answers: int = Field(description="Questions answered.")
    overruled: int = Field(description="Answers against the side that we thought likelier.")
    calibration: list[Bin]
    routes: list[Route]


class AuditEntry(BaseModel):
    number: int
    time: str
    name: str
    action: str
    detail: dict[str, Any]
