"""A site's door: it lets in one embedding space, and puts what passes on the site's clock."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from reid.errors import UnusableError
from reid.events import Observation
from reid.site.clock import QUIET_S, SiteClock

# So many messages agree on the space before it is fixed, lest one bad first line lock out all the rest.
SPACE_QUORUM = 3


class Front(Struct):
    space: str | None = None
    voters: list[Observation] = []
    clock: SiteClock = field(default_factory=SiteClock)
    latest: float = 0.0  # The clock can be set back a little. This, by which links and models are dated, cannot.

    def vote(self, observation: Observation) -> list[Observation]:
        """The observations that can go on: this one, or all the first ones once the space is known."""
        if self.space:
            return [observation]
        self.voters.append(observation)
        agreeing = sum(voter.space == observation.space for voter in self.voters)
        return self.close_vote() if agreeing >= SPACE_QUORUM or len(self.voters) > 100 else []

    def close_vote(self, arrival: float | None = None) -> list[Observation]:
        if not self.voters or (arrival is not None and arrival - self.voters[0].arrival < QUIET_S):
            return []
        voters, self.voters = self.voters, []
        self.space = Counter(voter.space for voter in voters).most_common(1)[0][0]
        return voters

    def admit(self, observation: Observation, max_cameras: int) -> Iterator[tuple[Observation, float]]:
        self.check_space(observation.space)
        if observation.camera not in self.clock.cameras and len(self.clock.cameras) >= max_cameras:
            raise UnusableError("limit", f"the site has {max_cameras} cameras already; see `max_cameras`")
        return self.clock.admit(observation)

    def check_space(self, space: str) -> None:
        if self.space and space != self.space:
            raise UnusableError(
                "embedding",
                f"this is {_describe(space)}, but the site works with {_describe(self.space)}; "
                "send it to another `site`, or move this one to a new network with `reid reset`",
            )


def _describe(space: str) -> str:
    length = space.removeprefix("external-")
    return f"a crop embedded by {space}" if length == space else f"an embedding of length {length}"
