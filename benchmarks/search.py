"""The search for one query's top ten, against scoring every row, and against FAISS where that is installed."""

from importlib.util import find_spec
from time import perf_counter

import numpy as np

from reid.metric.index import Index


def timed(search, queries):
    """Each query's answer, and the milliseconds for one."""
    start = perf_counter()
    return [search(query) for query in queries], 1000 * (perf_counter() - start) / len(queries)


def time_search(scorer, queries, prepared):
    size, width = len(prepared), len(scorer.ratios)
    (index := Index(scorer, size)).put(slice(size), prepared)
    found, ours = timed(lambda query: index.nearest(query, size, 10)[0], queries)
    exact, plain = timed(lambda query: scorer.distances(query[None], prepared)[0].argpartition(10)[:10].copy(), queries)
    share = 10 * np.mean([len(set(a) & set(b)) for a, b in zip(found, exact, strict=True)])
    line = f"top ten of {size:,}: {ours:.2f} ms, with {share:.2f} % of the exact answers; every row {plain:.2f} ms"
    if find_spec("faiss"):
        import faiss

        faiss.omp_set_num_threads(1)
        (flat := faiss.IndexFlatL2(width)).add(np.ascontiguousarray(prepared[:, :width]))
        line += f"; FAISS's flat L2 {timed(lambda query: flat.search(query[None, :width], 10), queries)[1]:.2f} ms"
    print(line, flush=True)
