"""A stretch of a log: its channels over time, under the true and the predicted classes."""

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Patch

from dapgc.model.stream import Stream
from dapgc.views.excerpt import LogExcerpt
from dapgc.views.plots import data_url, stacked_charts
from dapgc.views.text import cell_name, printable, shortened

_STRIP_HEIGHT, _CHANNEL_HEIGHT = 0.55, 0.8
# The strong colours first, then their pale twins. Further classes share a grey.
_COLOURS = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
_OTHERS = "#333"


def log_plot(stream: Stream, excerpt: LogExcerpt, labels: tuple[str, ...]) -> str:
    present = list(dict.fromkeys([*excerpt.true.tolist(), *excerpt.predicted.tolist()]))
    colours = dict(zip(present, _COLOURS, strict=False))
    width = min(stream.hop, stream.window)
    with stacked_charts([_STRIP_HEIGHT, *[_CHANNEL_HEIGHT] * len(excerpt.channels)]) as (strip, *below):
        spans = [(end + 0.5 - width, width) for end in excerpt.ends.tolist()]
        for level, classes in enumerate((excerpt.predicted, excerpt.true)):
            faces = [colours.get(label, _OTHERS) for label in classes.tolist()]
            strip.broken_barh(spans, (level - 0.45, 0.9), facecolors=faces, edgecolor="white", linewidth=0.4)
        strip.set_yticks([0, 1], ["predicted", "true"])
        for axes, (name, (lows, highs)) in zip(below, excerpt.channels.items(), strict=True):
            axes.plot(excerpt.rows.repeat(2), np.stack([lows, highs], 1).ravel(), "#1b2430", linewidth=0.6)
            axes.vlines(excerpt.starts - 0.5, 0, 1, "grey", ":", transform=axes.get_xaxis_transform())
            axes.set_ylabel(shortened(cell_name(name), 16), rotation=0, ha="right", va="center")
        last = [strip, *below][-1]
        last.set_xlabel("row" + (f" of {printable(excerpt.file)[-80:]}" if excerpt.file else ""))
        last.xaxis.set_major_formatter("{x:,.0f}")
        last.set_xlim(excerpt.rows[0] - 0.5, excerpt.ends[-1] + 0.5)
        names = [shortened(cell_name(labels[label]), 22) for label in colours]
        keys = [Patch(color=colour) for colour in colours.values()]
        if len(present) > len(colours):
            names, keys = [*names, "(others)"], [*keys, Patch(color=_OTHERS)]
        strip.figure.legend(keys, names, loc="outside upper center", ncols=6, fontsize=9)
        return data_url(strip)
