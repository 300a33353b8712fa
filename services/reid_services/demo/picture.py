"""A picture of who was linked to whom."""

import base64
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from reid.embedding.pictures import decode
from reid.evaluation.streams import Known, Message

COLUMNS, ROWS, LONGEST_ROW = 3, 6, 6
CELL_WIDTH, CELL_HEIGHT = 1.12, 2.75  # In widths of a crop.
WRONG = "#d92d20"


class Tile(NamedTuple):
    link: Message
    crop: str
    person: int | None


def linked_groups(links: Sequence[Message], stream: Sequence[Known]) -> list[list[Tile]]:
    """The identities that have several sightings, in order of their first appearance."""
    shown = {(each["camera"], each["track"], each["time"]): (each["crop"], person) for each, person in stream}
    groups = defaultdict(list)
    for link in sorted({link["sighting"]: link for link in links}.values(), key=lambda link: link["first_seen"]):
        groups[link["identity"]].append(Tile(link, *shown[link["camera"], link["track"], link["first_seen"]]))
    return [group for group in groups.values() if len(group) > 1]


def draw_identities(groups: list[list[Tile]], path: Path) -> None:
    """An even sample, so that the picture is no better than the score."""
    sample = groups[:: max(len(groups) // (COLUMNS * ROWS), 1)][: COLUMNS * ROWS]
    column_width = (LONGEST_ROW + 0.6) * CELL_WIDTH
    width, height = COLUMNS * column_width, ROWS * CELL_HEIGHT
    figure = Figure(figsize=(0.6 * width, 0.6 * height + 0.7), layout="constrained")
    axes = figure.subplots()
    for index, group in enumerate(sample):
        column, row = divmod(index, ROWS)
        person = Counter(tile.person for tile in group).most_common(1)[0][0]
        for place, tile in enumerate(group[:LONGEST_ROW]):
            left, top = column * column_width + place * CELL_WIDTH, row * CELL_HEIGHT
            axes.imshow(decode(base64.b64decode(tile.crop)), extent=(left, left + 1, top + 2, top))
            caption = f"{tile.link['camera']}\n{tile.link['first_seen'][11:19]}"
            axes.text(left + 0.5, top + 2.08, caption, ha="center", va="top", size=7)
            if tile.person != person:
                axes.add_patch(Rectangle((left, top), 1, 2, fill=False, color=WRONG, linewidth=3))
    axes.set(xlim=(-0.1, width), ylim=(height, -0.1))
    axes.set_axis_off()
    axes.set_title(
        f"A simulated site: {len(sample)} of the {len(groups)} identities that were seen more than once\n"
        "Each strip is one identity. A red frame marks somebody else, linked by mistake.",
        loc="left",
    )
    figure.savefig(path, dpi=110)
