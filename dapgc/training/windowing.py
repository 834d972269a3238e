"""From a table of samples to a table of windows, which is then trained on like any other."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.encoding.bank import fit_stream
from dapgc.encoding.digest import with_rows_digests
from dapgc.encoding.windows import measure_windows, to_samples, window_counts, window_starts
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.arrays import Positions
from dapgc.model.stream import Stream
from dapgc.options import TrainOptions
from dapgc.search.kernel.rows import thin_out
from dapgc.table.spelling import quoted
from dapgc.table.types import Table
from dapgc.wording import counted, short_recordings_note

# Windows times measures. Further windows would mostly overlap these.
_MOST_CELLS = 20_000_000
# Of a class's only recording, which must be cut if any of it is to be held out.
_STRETCHES = 5


@dataclass(frozen=True, kw_only=True)
class WindowTable(Table):
    """A row is a window, and a column is one of the `stream`'s measures. `caveat` qualifies an estimate."""

    stream: Stream
    caveat: str = ""


def stream_of(table: Table) -> Stream | None:
    return table.stream if isinstance(table, WindowTable) else None


def row_noun_of(table: Table) -> str:
    return "window" if stream_of(table) else "row"


def windowed(samples: Table, options: TrainOptions) -> Table:
    """Without a window in the options, the table as it is."""
    options.check()
    if options.window is None:
        return samples
    stream, starts = fit_stream(samples, *_timing(options)), _starts(samples)
    firsts = window_starts(stream, starts, len(samples))
    _refuse_short_recordings(samples, stream, starts, firsts)
    groups, is_whole, caveat = _groups(samples, stream, starts, firsts)
    kept, boosts = np.flatnonzero(is_whole), None
    if len(kept) > (most := _MOST_CELLS // len(stream.measures)):
        chosen, boosts = thin_out(samples.classes[firsts[kept]], most, np.random.default_rng(options.seed))
        kept = kept[chosen]
    return _table(
        samples, stream, starts, firsts[kept], None if groups is None else groups[kept], boosts, caveat
    )


def all_windows(samples: Table, stream: Stream) -> WindowTable:
    starts = _starts(samples)
    return _table(samples, stream, starts, window_starts(stream, starts, len(samples)))


def finished(model: Model, samples: Table, trained_on: int) -> Model:
    """With only the measures that the search was offered, and able to recognise all the samples' windows.

    It does so already if it was `trained_on` as many.
    """
    if model.stream is None:
        return model
    ranks = {slot: rank for rank, slot in enumerate(sorted({each.slot for each in model.features} or {0}))}
    stream = replace(model.stream, measures=tuple(model.stream.measures[slot] for slot in ranks))
    features = tuple(replace(each, slot=ranks[each.slot]) for each in model.features)
    model = replace(
        model, schema=replace(model.schema, slots=stream.columns()), features=features, stream=stream
    )
    if trained_on == len(window_starts(stream, _starts(samples), len(samples))):
        return model
    return with_rows_digests(model, all_windows(samples, stream))


def _timing(options: TrainOptions) -> tuple[int, int]:
    assert options.window
    return options.window, options.hop or options.window // 2


def _starts(samples: Table) -> Positions:
    if samples.recordings is None:
        raise DapgcError("windows need a table that was read with ReadOptions(stream=True)")
    return np.flatnonzero(np.diff(samples.recordings, prepend=-1) | np.diff(samples.classes, prepend=-1))


def _table(
    samples: Table,
    stream: Stream,
    starts: Positions,
    firsts: Positions,
    groups: NDArray[np.int32] | None = None,
    boosts: NDArray | None = None,
    caveat: str = "",
) -> WindowTable:
    levels = {}
    for index, channel in enumerate(stream.channels):
        column = samples.columns[channel.slot]
        levels[index] = to_samples(
            stream, index, np.full(len(samples), np.nan) if column is None else column, starts
        )
    rows = measure_windows(stream, range(len(stream.measures)), levels, firsts)
    weights = None if boosts is None else boosts.astype(np.float64)
    if samples.weights is not None:
        totals = np.append(0, samples.weights.cumsum())
        means = (totals[firsts + stream.window] - totals[firsts]).clip(min=0) / stream.window
        weights = means if weights is None else means * weights
    schema = replace(samples.schema, slots=stream.columns())
    return WindowTable(
        schema, tuple(rows.T), samples.classes[firsts], weights, groups, stream=stream, caveat=caveat
    )


def _refuse_short_recordings(samples: Table, stream: Stream, starts: Positions, firsts: Positions) -> None:
    lengths, labels = np.diff(starts, append=len(samples)), samples.schema.labels
    for label in np.setdiff1d(samples.classes[starts], samples.classes[firsts]).tolist():
        longest = int(lengths[samples.classes[starts] == label].max())
        raise DapgcError(
            f"no recording of {quoted(labels[label])} fills a window of {stream.window:,} samples: "
            f"the longest has {longest:,}. Give a shorter --window, or longer recordings"
        )


def count_windows(samples: Table, options: TrainOptions) -> tuple[int, str, list[str]]:
    """How many windows there are, that in words, and a note on any recordings that give none."""
    (window, hop), starts = _timing(options), _starts(samples)
    counts = window_counts(np.diff(starts, append=len(samples)), window, hop)
    total, short, notes = int(counts.sum()), starts[counts == 0], []
    if len(short) and samples.recordings is not None:
        number = samples.recordings[short[0]]
        # A change of label in mid-recording has no place of its own.
        later = int(short[0] - samples.recordings.searchsorted(number))
        place = samples.recording_places[number] + f" plus {counted(later, 'row')}" * bool(later)
        notes.append(short_recordings_note(len(short), len(starts), window, place))
    windows = f"{counted(total, 'window')} of {window:,} samples, one every {hop:,}"
    return total, f"{windows}, in {counted(len(starts), 'recording')}", notes


def _groups(
    samples: Table, stream: Stream, starts: Positions, firsts: Positions
) -> tuple[NDArray[np.int32] | None, NDArray[np.bool_], str]:
    """What is held out whole: subjects, recordings, or stretches less the windows that join them."""
    classes, is_whole = samples.classes[firsts], np.ones(len(firsts), bool)

    def lone_classes(groups: NDArray) -> Positions:
        return np.flatnonzero(np.bincount(np.unique([classes, groups], axis=1)[0]) == 1)

    if samples.groups is not None and np.isin(classes, lone_classes(samples.groups[firsts])).mean() < 0.5:
        return samples.groups[firsts], is_whole, ""
    recordings = starts.searchsorted(firsts, "right")
    if len(np.unique(recordings)) == len(firsts):
        # Windows share no samples, and their order in the file shows which belong together.
        return None, is_whole, ""
    groups, overlapping = recordings * _STRETCHES, (stream.window - 1) // stream.hop
    for label in (lone := lone_classes(recordings)):
        own = np.flatnonzero(classes == label)
        count = min(_STRETCHES, len(own) // (2 * overlapping + 1))
        stretches = np.arange(len(own)) * count // len(own)
        groups[own] += stretches
        is_whole[own[overlapping:]] = stretches[overlapping:] == stretches[: max(len(own) - overlapping, 0)]
    caveat = "; a class with one recording was judged on other stretches of it, which flatters it" * bool(
        len(lone)
    )
    return np.unique(groups, return_inverse=True)[1].astype(np.int32), is_whole, caveat
