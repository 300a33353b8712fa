"""Figures as Markdown tables."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean


def print_table(title: str, rows: Mapping[object, Mapping[str, float]], digits: int = 1) -> None:
    columns = list(next(iter(rows.values())))
    lines = [[title, *columns], ["---", *["---:"] * len(columns)]]
    lines += [[str(name), *(f"{row[column]:.{digits}f}" for column in columns)] for name, row in rows.items()]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


class Means:
    """A table whose cells are means over splits."""

    def __init__(self) -> None:
        self._cells: dict[object, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, row: object, figures: Mapping[str, float]) -> None:
        for column, figure in figures.items():
            self._cells[row][column].append(figure)

    def print(self, title: str) -> None:
        rows = self._cells.items()
        print_table(title, {name: {column: fmean(cell) for column, cell in row.items()} for name, row in rows})
