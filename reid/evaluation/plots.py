"""Pictures of the results, as PNG files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy import stats
from sklearn.decomposition import PCA

from reid.arrays import Floats
from reid.evaluation.diagnosis import Differences
from reid.evaluation.ranking import RANKS, Ranking
from reid.evaluation.verification import FALSE_RATES, Verification


def plot_cmc(rankings: Mapping[str, Ranking], path: Path) -> None:
    curves = {name: ranking.cmc for name, ranking in rankings.items()}
    _plot_curves(np.arange(1.0, RANKS + 1), curves, ("rank", "queries matched (%)"), path)


def plot_roc(results: Mapping[str, Verification], path: Path) -> None:
    curves = {name: result.roc[1:] for name, result in results.items()}
    _plot_curves(100 * FALSE_RATES[1:], curves, ("false positives (%)", "true positives (%)"), path)


def plot_histograms(differences: Differences, path: Path) -> None:
    """All features together, each scaled to unit variance, on a logarithmic axis where Laplace is a tent."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    grid = np.linspace(-6, 6, 121)
    for axes, (kind, rows) in zip(figure.subplots(1, 2, sharey=True), differences._asdict().items(), strict=True):
        axes.hist((rows / np.sqrt(np.mean(rows**2, axis=0))).ravel(), grid, density=True, color="lightgrey")
        axes.plot(grid, stats.norm.pdf(grid), label="Gaussian")
        axes.plot(grid, stats.laplace.pdf(grid, scale=0.5**0.5), label="Laplace")
        axes.set(title=f"{kind} differences", xlabel="standard deviations", yscale="log", ylim=(1e-5, 1))
        axes.legend()
    _save(figure, path)


def plot_maps(differences: Differences, path: Path) -> None:
    """The paper's Figure 2: two features picked at random, and the two principal components."""
    figure = Figure(figsize=(9, 8), layout="constrained")
    features = np.random.default_rng(0).permutation(differences.positive.shape[1])[:2]
    components = PCA(2, random_state=0).fit(np.vstack(differences)).components_
    views = {
        f"features {features[0]} and {features[1]}": [rows[:, features] for rows in differences],
        "principal components": [rows @ components.T for rows in differences],
    }
    for row, (view, kinds) in zip(figure.subplots(2, 2), views.items(), strict=True):
        across, up = 3.5 * np.vstack(kinds).std(axis=0) + 1e-12
        for axes, kind, points in zip(row, differences._fields, kinds, strict=True):
            axes.hexbin(*points.T, gridsize=30, extent=(-across, across, -up, up))
            axes.set(title=f"{kind} differences, {view}")
    _save(figure, path)


def _plot_curves(steps: Floats, curves: Mapping[str, Floats], labels: tuple[str, str], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for index, (name, curve) in enumerate(curves.items()):
        axes.plot(steps, curve, "--" if index >= 10 else "-", color=colormaps["tab10"](index % 10), label=name)
    axes.set(xlabel=labels[0], ylabel=labels[1], xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
