"""The ROC and calibration plots of an evaluation that has probabilities."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from dapgc.views.alarms import alarm_rates
from dapgc.views.histograms import calibration
from dapgc.views.metrics import Evaluation
from dapgc.views.plots import charts, data_url, svg_text
from dapgc.views.text import cell_name, decimal_share, shortened

_MOST_CURVES = 6
_HEIGHT = 4.6


def data_urls(evaluation: Evaluation) -> list[str]:
    """Each plot by itself, for the report."""
    found = []
    for draw in _roc, _calibration:
        with charts(_HEIGHT) as (axes,):
            draw(axes, evaluation)
            found.append(data_url(axes))
    return found


def side_by_side(evaluation: Evaluation) -> str:
    with charts(_HEIGHT, 2) as (left, right):
        _roc(left, evaluation)
        _calibration(right, evaluation)
        return svg_text(left)


def _alarm_class(evaluation: Evaluation) -> int | None:
    """The class that the plots are about, if only one is: the operating point's, or the rarer of two."""
    if evaluation.operating_point:
        return evaluation.operating_point.label
    if len(evaluation.labels) == 2:
        return int(evaluation.classes[1].rows <= evaluation.classes[0].rows)
    return None


def _name(evaluation: Evaluation, label: int) -> str:
    return shortened(cell_name(evaluation.labels[label]), 24)


def _roc(axes: Axes, evaluation: Evaluation) -> None:
    histograms, only = evaluation.histograms, _alarm_class(evaluation)
    aucs = {label: each.auc for label, each in enumerate(histograms) if only in (None, label)}
    ranked = sorted((auc, label) for label, auc in aucs.items() if auc is not None)
    title = "ROC" + f", on the fitted {evaluation.noun}s" * evaluation.fitted
    if len(ranked) > _MOST_CURVES:
        title += f": the {_MOST_CURVES} weakest of {len(ranked):,} classes"
        grid = np.linspace(0, 1, 401) ** 3
        mean = np.mean([np.interp(grid, *histograms[label].roc) for _, label in ranked], axis=0)
        axes.plot([0, *grid], [0, *mean], "k", label=f"AUC {decimal_share(evaluation.auc or 0)}, mean of all")
    decisions = []
    for auc, label in ranked[:_MOST_CURVES]:
        axes.plot(*histograms[label].roc, label=f"AUC {decimal_share(auc)}, {_name(evaluation, label)}")
        recall, false_alarms = alarm_rates(label, evaluation.cells)
        decisions.append((false_alarms.share, recall.share))
    if decisions:
        marks = zip(*decisions, strict=True)
        axes.plot(*marks, "ko", markersize=9, fillstyle="none", label="the model's decision", gid="decision")
    else:
        axes.text(0.5, 0.7, f"A curve needs {evaluation.noun}s of the class and of another.", ha="center")
    if (asked := evaluation.operating_point) and asked.min_recall is not None:
        axes.axhline(asked.min_recall, color="grey", linestyle="--", label="least recall asked for")
    elif asked:
        axes.axvline(
            asked.max_false_alarms or 0, color="grey", linestyle="--", label="most false alarms asked for"
        )
    _finish(
        axes,
        "chance",
        title=title,
        xlabel=f"false alarms: share of the other classes' {evaluation.noun}s",
        ylabel="recall",
    )


def _calibration(axes: Axes, evaluation: Evaluation) -> None:
    only = _alarm_class(evaluation)
    stated, came_true, counts = calibration(
        evaluation.histograms if only is None else [evaluation.histograms[only]]
    )
    axes.plot(stated, came_true, "o-", label="the model, with the count in each tenth")
    for x, y, count in zip(stated, came_true, counts, strict=True):
        axes.annotate(f"{count:,.0f}", (x, y), (0, 6), textcoords="offset points", ha="center", fontsize=7)
    subject = f"each class in each {evaluation.noun}" if only is None else _name(evaluation, only)
    title = "Calibration" + f", on the fitted {evaluation.noun}s" * evaluation.fitted
    _finish(
        axes, "calibrated", title=title, xlabel=f"probability of {subject}", ylabel="share that came true"
    )


def _finish(axes: Axes, diagonal: str, **texts: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey", label=diagonal)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.06), **texts)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right", fontsize=9)
