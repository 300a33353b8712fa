"""python -m benchmarks.papers MARKET VIPER [--splits partition_viper.mat] [--features DIR] [--only STUDY]..."""

import argparse
from pathlib import Path

from benchmarks.papers import assumptions, speed, transfer
from benchmarks.papers.tables import print_table
from reid.evaluation.crops import CropReader, read_viper
from reid.evaluation.methods import NAMES
from reid.evaluation.protocols import Split, rank_methods, read_market, viper_splits
from reid.settings import Settings


def rank(title: str, splits: list[Split]) -> None:
    print_table(title, {name: ranking.figures() for name, ranking in rank_methods(splits, NAMES).items()})


STUDIES = {
    "market": lambda market, viper: rank("Market-1501", [market]),
    "viper": lambda market, viper: rank("VIPeR", viper),
    "distributions": lambda market, viper: assumptions.distributions(market.training),
    "defaults": lambda market, viper: assumptions.defaults(market.training),
    "curve": lambda market, viper: transfer.curve(market.training, viper),
    "rivals": lambda market, viper: transfer.rivals(market.training, viper),
    "widths": lambda market, viper: transfer.widths(market.training, viper),
    "times": lambda market, viper: speed.times(market.levelled()),
    "literal": lambda market, viper: speed.against_literal(market.levelled()),
    "search": lambda market, viper: speed.search(market.levelled()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the papers' tables with the default embedding.")
    parser.add_argument("market", type=Path, help="the Market-1501-v15.09.15 folder")
    parser.add_argument("viper", type=Path, help="the VIPeR folder")
    parser.add_argument("--splits", type=Path, help="partition_viper.mat; without it, ten seeded splits")
    parser.add_argument("--features", type=Path, help="keep the vectors in this folder, for the next run")
    parser.add_argument("--only", action="append", choices=STUDIES, help="one study; may be repeated")
    arguments = parser.parse_args()
    reader = CropReader(Settings(), arguments.features)
    market = read_market(arguments.market, reader)
    viper = viper_splits(read_viper(arguments.viper, reader), arguments.splits)
    print(f"Embedding: {market.training.space}\n")
    for name in arguments.only or STUDIES:
        STUDIES[name](market, viper)


if __name__ == "__main__":
    main()
