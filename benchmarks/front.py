"""Accuracy against bytes on two tables, with the peers, as a plot."""

from collections.abc import Iterator
from pathlib import Path

from joblib import Parallel, delayed
from matplotlib.figure import Figure

from benchmarks.common import CACHE, Result, accuracy, read_split, size, trained
from benchmarks.peers import best_peers

_BUDGETS = (256, 512, 1024, 2048, 4096)
Curves = dict[str, list[tuple[int, float]]]


def run(data: Path, full: bool) -> Iterator[Result]:
    names = ("letter", "mnist") if full else ("pendigits", "optdigits")
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    measured = Parallel(n_jobs=-1)(delayed(_curves)(data, name) for name in names)
    for name, curves, axes in zip(names, measured, figure.subplots(1, 2), strict=True):
        for family, points in sorted(curves.items(), key=lambda curve: curve[0].lower()):
            axes.plot(
                *zip(*points, strict=True), marker="o", label=family, linewidth=3 if family == "dapgc" else 1
            )
        axes.set(title=name, xscale="log", xlabel="bytes", ylabel="test accuracy, %", ylim=(50, 100))
        axes.set_xticks(_BUDGETS, map(str, _BUDGETS))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        for used, score in curves["dapgc"]:
            yield Result(
                f"{name}, {used} bytes", score, "%", note=f"plotted in {CACHE.name}/front.svg under build"
            )
    figure.axes[0].legend(loc="lower right", fontsize="small")
    figure.savefig(CACHE / "front.svg", metadata={"Date": None})


def _curves(data: Path, name: str) -> Curves:
    train, test = read_split(data, name)
    models = [trained(data, name, budget, threads=1) for budget in _BUDGETS]
    curves: Curves = {"dapgc": sorted((size(model), accuracy(model, test)) for model in models)}
    for budget, scores in best_peers(train, test, _BUDGETS).items():
        for family, score in scores.items():
            curves.setdefault(family, []).append((budget, score))
    return curves
