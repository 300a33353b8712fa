"""The Gaussian-Laplace paper's Table 8, and the fast scorer against Eq. 10 as printed."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
from scipy.special import kve
from sklearn.metrics.pairwise import euclidean_distances
from threadpoolctl import threadpool_limits

from benchmarks.papers.tables import print_table
from benchmarks.search import time_search
from reid.arrays import Floats
from reid.evaluation.methods import Methods
from reid.evaluation.protocols import Split
from reid.metric.laplace import FLOOR
from reid.metric.scorer import Scorer

T = TypeVar("T")


def timed(job: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = perf_counter()
    return job(*arguments), perf_counter() - start


def times(market: Split) -> None:
    """Each method from the vectors, with nothing shared between methods."""
    rows = {}
    for name in ("gl", "kissme", "joint-bayesian", "xqda", "nfst", "l2"):
        fitted, fitting = timed(Methods(market.training).fit, name)
        _, querying = timed(fitted.distances, market.queries.vectors, market.gallery.vectors)
        rows[name] = {"fit (s)": fitting, "all queries (s)": querying}
    print_table("method", rows, digits=2)


def against_literal(market: Split) -> None:
    """On one core, since `kve` can use no more."""
    methods, vectors = Methods(market.training), (market.queries.vectors, market.gallery.vectors)
    fitted = {name: methods.fit(name) for name in ("gl-literal", "gl")}
    with threadpool_limits(1):
        results = {"Eq. 10 with kve": timed(equation_10, fitted["gl-literal"].scorer, *vectors)}
        results |= {name: timed(each.distances, *vectors) for name, each in fitted.items()}
    reference, slowest = results["Eq. 10 with kve"]
    best, rows = _top_ten(reference), {}
    for name, (distances, seconds) in results.items():
        ranking, top = market.score(distances), _top_ten(distances)
        rows[name] = {
            "seconds": seconds,
            "times as fast": slowest / seconds,
            "rank1": ranking.cmc[0],
            "map": ranking.mean_ap,
            "same first (%)": 100 * np.mean(top[:, 0] == best[:, 0]),
            "same ten, in order (%)": 100 * np.mean((top == best).all(axis=1)),
        }
    print_table("scorer", rows, digits=2)
    print(f"gl-literal is never further from Eq. 10 than {np.abs(results['gl-literal'][0] - reference).max():.1e}\n")


def search(market: Split) -> None:
    gl = Methods(market.training).fit("gl")
    with threadpool_limits(1):
        time_search(gl.scorer, gl.prepare(market.queries.vectors), gl.prepare(market.gallery.vectors))


def equation_10(scorer: Scorer, queries: Floats, gallery: Floats) -> Floats:
    """In double precision, with φ₊ and φ₋ from matrix products, so that only the Bessel function is slow."""
    queries, gallery = (scorer.project(vectors).astype(np.float64) for vectors in (queries, gallery))
    width, weights = len(scorer.ratios), np.sqrt(scorer.ratios)
    order, result = width / 2 - 1, np.empty((len(queries), len(gallery)))
    for start in range(0, len(queries), 256):
        block = queries[start : start + 256]
        positive = euclidean_distances(block, gallery, squared=True).clip(min=FLOOR * width)
        negative = euclidean_distances(block * weights, gallery * weights, squared=True)
        x = np.sqrt(2 / scorer.scale * positive)
        result[start : start + 256] = order * np.log(x * scorer.scale / 2) - np.log(kve(order, x)) + x - negative / 2
    return result


def _top_ten(distances: Floats) -> np.ndarray:
    return np.array([np.argsort(row)[:10].tolist() for row in distances])
