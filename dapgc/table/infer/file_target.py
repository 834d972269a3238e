"""Whether files are labelled by one of their columns or by their names."""

from collections.abc import Mapping

from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.schema import UNSEEN, Schema
from dapgc.table.columns import Texts, as_texts
from dapgc.table.folders import file_labels
from dapgc.table.infer import channels, target
from dapgc.table.row_order import lies_in_runs
from dapgc.table.source import Source
from dapgc.table.spelling import quoted, words
from dapgc.table.text.numbers import NumberFormat
from dapgc.table.vocabulary import label_key, lookup

# A sensor has these too.
_CHANNEL_WORDS = {"y", "state", "status"}


def known_file_labels(source: Source, schema: Schema, wanted: str | None) -> list[str] | None:
    """Each file's label, if they lack the model's target and their names give labels that it knows."""
    files = source.files or ([source.path] if source.path else [])
    if not files or wanted not in (None, schema.target) or source.find(schema.target) is not None:
        return None
    labels = file_labels(files, schema.labels)
    find = lookup(schema.labels, label_key).find
    return labels if any(find(label) != UNSEEN for label in set(labels)) else None


def label_column(
    source: Source,
    columns: Mapping[int, NDArray | Texts],
    number_format: NumberFormat,
    is_stream: bool,
    names_differ: bool,
) -> tuple[int | None, list[str]]:
    """The column that holds labels, though it has no such name. If the files' names could, numbers do not.

    Also gives a note on a last column that was passed over.
    """
    last, doubts = max(columns, default=0), []
    for index in sorted(columns, reverse=True):
        column, name = columns[index], source.names[index]
        is_text, label_words = isinstance(column, Texts), target.LABEL_WORDS & set(words(name))
        if index == last and not names_differ:
            could_be = not (is_stream and channels.names_recordings(name))
        else:
            is_named = bool(label_words - _CHANNEL_WORDS) and (is_text or index == last)
            could_be = (is_named or (is_text and index == last)) and not channels.names_recordings(name)
        is_open = could_be or (index == last and not channels.names_recordings(name))
        if is_open and (not is_stream or lies_in_runs(column)):
            if not target.is_plainly_label(as_texts(column), number_format):
                continue
            if could_be:
                return index, []
            doubts.append(f"if the labels are in the last column, {quoted(name)}, give it to --target")
    return None, doubts


def one_label_error(label: str) -> DapgcError:
    return DapgcError(
        f"no column holds labels, and the names of the files give only one, {quoted(label)}; "
        "give a file or a folder for each class, or name the column with --target"
    )
