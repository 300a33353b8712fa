"""What the matcher needs of the trainer: immutable, numbered, and free of any one person's data."""

from collections.abc import Sequence

from msgspec import Struct

from reid.arrays import Floats
from reid.model.calibration import Calibration
from reid.model.lens import Lens
from reid.model.travel import Travel


class Model(Struct, tag=True):
    site: str
    version: int
    effective_at: float  # Stream time. Events after it are matched with this model.
    space: str
    lens: Lens
    calibration: Calibration
    travel: Travel
    # Error rates on pairs held out from the lens's fit, as its check found them: this lens's and the one before's.
    held_out: tuple[float, float] | None = None
    taught_pairs: float = 0  # Behind the lens: pairs that the site taught by itself, and operators' matching pairs.
    labelled_pairs: int = 0
    pinned: bool = False

    def usual_likeness(self, looks: Floats, cameras: Sequence[str]) -> Floats:
        """Of the first look to each of the others, were their crowds the usual one."""
        prepared, (level, spread) = self.lens.prepare(looks, cameras), self.calibration.usual_crowd
        likeness: Floats = (level - self.lens.scorer.distances(prepared[:1], prepared[1:])[0]) / spread
        return likeness
