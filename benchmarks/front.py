"""Accuracy against bytes on two tables, with the peers, as a plot."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import CACHE, Result, score_and_size, side_by_side
from benchmarks.peers import table_peers

_BUDGETS = (256, 1024, 4096, None)
_TICKS = (256, 1024, 4096, 16384)
Curves = dict[str, list[tuple[int, float]]]


def run(data: Path, full: bool) -> Iterator[Result]:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    names = ("mnist", "letter") if full else ("pendigits", "optdigits")
    for name, axes in zip(names, figure.subplots(1, 2), strict=True):
        curves = _curves(data, name)
        for family, points in sorted(curves.items(), key=lambda curve: curve[0].lower()):
            axes.plot(*zip(*points, strict=True), marker="o", label=family, lw=3 if family == "dapgc" else 1)
        axes.set(title=name, xscale="log", xlabel="bytes", ylabel="test accuracy, %", ylim=(60, 100))
        axes.set_xticks(_TICKS, map(str, _TICKS))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        for used, score in curves["dapgc"]:
            yield Result(f"{name}, {used} bytes", score, "%", note="plotted in build/benchmarks/front.svg")
    figure.axes[0].legend(loc="lower right", fontsize="small")
    figure.savefig(CACHE / "front.svg", metadata={"Date": None})


def _curves(data: Path, name: str) -> Curves:
    ours = side_by_side(score_and_size, [(data, name, budget) for budget in _BUDGETS])
    curves: Curves = {"dapgc": sorted((used, score) for score, used in ours)}
    for budget, scores in table_peers(data, name).items():
        for family, score in scores.items():
            curves.setdefault(family, []).append((budget, score))
    return curves
