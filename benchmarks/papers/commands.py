"""python -m benchmarks.papers.commands: time and memory of fit, evaluate and diagnose at one and ten times the input.

The input is generated vectors, so that the embedding, whose cost is the same for each crop, does not hide the rest.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.papers.tables import print_table
from benchmarks.processes import measure

PEOPLE, EACH, WIDTH = (500, 5000), 6, 512
COMMANDS = ("fit people.npz", "evaluate pairs pairs.npz --method gl", "diagnose people.npz")


def write_inputs(folder: Path, count: int) -> None:
    random, people = np.random.default_rng(0), np.repeat(np.arange(count), EACH)
    vectors = random.standard_normal((len(people), WIDTH), np.float32)
    vectors[:, :32] += random.standard_normal((count, 32), np.float32)[people]
    np.savez(folder / "people.npz", vectors=vectors, people=people)
    rows = np.arange(len(people))
    pairs = np.vstack([rows.reshape(-1, 2), random.permutation(rows).reshape(-1, 2)])
    np.savez(folder / "pairs.npz", vectors=vectors, pairs=pairs, same=people[pairs[:, 0]] == people[pairs[:, 1]])


def main() -> None:
    rows: dict[object, dict[str, float]] = {}
    for count in PEOPLE:
        with TemporaryDirectory() as folder:
            write_inputs(Path(folder), count)
            for command in COMMANDS:
                seconds, megabytes = measure(*command.split(), cwd=folder)
                size = f"{count * EACH:,} vectors"
                rows.setdefault(f"`reid {command}`", {}).update({f"{size} (s)": seconds, f"{size} (MB)": megabytes})
    print_table("command", rows)


if __name__ == "__main__":
    main()
