"""The report's charts, as data URLs of SVG."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
    # A label between dollar signs stays text.
    "text.parse_math": False,
}
_MOST_MARKED_ROUNDS = 40


@contextmanager
def _figure(columns: int, height: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The viewer's fonts draw the text, so what matplotlib's lack does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield Figure(figsize=(5.8 * columns, height), layout="constrained")


@contextmanager
def charts(height: float = 3.4, count: int = 1) -> Iterator[list[Axes]]:
    """Side by side in one figure."""
    with _figure(count, height) as figure:
        yield list(figure.subplots(1, count, squeeze=False)[0])


@contextmanager
def stacked_charts(heights: list[float]) -> Iterator[list[Axes]]:
    """One above the other, with one x axis."""
    with _figure(2, sum(heights) + 1.2) as figure:
        yield list(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0])


def front_plot(points: list[dict[str, Any]], chosen: int) -> str:
    point = points[chosen]
    # A constant answer has no bytes, and no place on a log scale, so it becomes a line.
    drawn = [each for each in points if each["bytes"] or each is point]
    sizes, scores, accuracies = ([each[key] for each in drawn] for key in ("bytes", "score", "accuracy"))
    with charts() as (axes,):
        axes.plot(sizes, scores, "o-", label="score")
        if None not in accuracies:
            axes.plot(sizes, accuracies, "s--", label="accuracy")
        if len(drawn) < len(points):
            axes.axhline(points[0]["score"], color="grey", linestyle=":", label="score of a constant answer")
        axes.plot(point["bytes"], point["score"], "ko", markersize=12, fillstyle="none", label="chosen")
        if max(sizes) > 10 * min(sizes) > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        return _line_chart(axes, "bytes")


def curve_plot(curve: tuple[Round, ...], noun: str) -> str:
    marker = "o" if len(curve) <= _MOST_MARKED_ROUNDS else ""
    fitted = [each.fitted for each in curve]
    with charts() as (axes,):
        axes.plot(range(1, len(curve) + 1), fitted, f"{marker}-", label=f"fitted {noun}s")
        if held_out := [(n, each.held_out) for n, each in enumerate(curve, 1) if each.held_out is not None]:
            axes.plot(*zip(*held_out, strict=True), f"{marker}--", label=f"held-out {noun}s")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        return _line_chart(axes, "round of the search")


def confusion_plot(evaluation: Evaluation) -> str:
    shares = [[rows / (sum(row) or 1) for rows in row] for row in evaluation.matrix]
    with charts(height=4.8) as (axes,):
        image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 1), interpolation="none")
        axes.figure.colorbar(image, format=PercentFormatter(1), label="share of the true class")
        axes.set(xlabel="predicted class, by index", ylabel="true class, by index")
        return data_url(axes)


def _line_chart(axes: Axes, x_label: str) -> str:
    axes.set_xlabel(x_label)
    axes.grid(alpha=0.25)
    axes.legend()
    return data_url(axes)


def svg_text(axes: Axes) -> str:
    """The whole figure that holds these axes."""
    figure: Any = axes.figure
    content = io.StringIO()
    figure.savefig(content, format="svg", metadata={"Date": None, "Creator": "dapgc"})
    return content.getvalue()


def data_url(axes: Axes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg_text(axes).encode()).decode()
