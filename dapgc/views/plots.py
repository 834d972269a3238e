"""The report's charts, as image addresses that hold their own SVG. None of them contains the user's text."""

import base64
import io
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from dapgc.model import Round
from dapgc.views.metrics import Evaluation

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dapgc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
}
_MOST_MARKED_ROUNDS = 40


def front_plot(points: list[dict[str, Any]], chosen: int) -> str:
    def plot(axes: Axes) -> None:
        # A graph without nodes has no bytes, and no place on a log scale, so it becomes a line.
        drawn = [point for point in points if point["bytes"] or point is points[chosen]]
        sizes = [point["bytes"] for point in drawn]
        axes.plot(sizes, [point["score"] for point in drawn], "o-", label="score")
        if all(point["accuracy"] is not None for point in drawn):
            axes.plot(sizes, [point["accuracy"] for point in drawn], "s--", label="accuracy")
        if len(drawn) < len(points):
            axes.axhline(points[0]["score"], color="grey", linestyle=":", label="score with no nodes")
        axes.plot(
            points[chosen]["bytes"],
            points[chosen]["score"],
            "ko",
            markersize=12,
            fillstyle="none",
            label="chosen",
        )
        if max(sizes) > 10 * min(sizes) > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        _finish(axes, "bytes")

    return _image(plot)


def curve_plot(curve: tuple[Round, ...]) -> str:
    def plot(axes: Axes) -> None:
        marker = "o" if len(curve) <= _MOST_MARKED_ROUNDS else ""
        rounds = list(enumerate(curve, 1))
        axes.plot(
            *zip(*((n, each.fitted) for n, each in rounds), strict=True), f"{marker}-", label="fitted rows"
        )
        if held_out := [(n, each.held_out) for n, each in rounds if each.held_out is not None]:
            axes.plot(*zip(*held_out, strict=True), f"{marker}--", label="held-out rows")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _finish(axes, "round of the search")

    return _image(plot)


def confusion_plot(evaluation: Evaluation) -> str:
    def plot(axes: Axes) -> None:
        shares = [[rows / (sum(row) or 1) for rows in row] for row in evaluation.matrix]
        image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 1), interpolation="none")
        axes.figure.colorbar(image, format=PercentFormatter(1), label="share of the true class")
        axes.set(xlabel="predicted class, by index", ylabel="true class, by index")

    return _image(plot, height=4.8)


def _finish(axes: Axes, x_label: str) -> None:
    axes.set_xlabel(x_label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    axes.legend()


def _image(plot: Callable[[Axes], None], height: float = 3.4) -> str:
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(5.8, height), layout="constrained")
        plot(figure.subplots())
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
