"""The files that some paths stand for, and the labels that their names give."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from dapgc.errors import DapgcError
from dapgc.model.schema import UNSEEN
from dapgc.table.spelling import clean, listed, quoted
from dapgc.wording import counted

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PACKED = r"(\.(gz|bz2|xz|zst))?"
_TABLE = re.compile(rf"(?i).*\.(csv|tsv|parquet|pq|xlsx){_PACKED}")
_TEXT = re.compile(rf"(?i).*\.(txt|log|dat|data|tab){_PACKED}")
_PROSE = re.compile(r"(?i)(read_?me|licen[cs]e|copying|notes?|changelog|requirements|cmakelists|keywords)\b")
_HIDDEN = (".", "~$", "__MACOSX")
PREDICTIONS_MARK = rb'\Aprediction(\r?\n|,end_row|,"?probability_)'
_TRAILING_NUMBER = re.compile(r"(?<=\D)[-_ ]*(\d{4}-\d\d-\d\d[-_T \d]*|\(\d+\)|\d+)$")
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def are_paths(data: Any) -> bool:
    """A list of rows holds lists or mappings, and never bare text."""
    paths = data if isinstance(data, list | tuple) else [data]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def as_list(paths: Paths) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)


def data_files(paths: Paths) -> tuple[list[str], list[str]]:
    """The files in the order given, with each folder's tables in natural order, and the files left out."""
    files, left_out = [], []
    for path in as_list(paths):
        tables, others = _in_folder(path) if is_folder(path) else ([path], [])
        if not tables:
            raise DapgcError(f"cannot read {path}: the folder has no .csv, .txt, .parquet or other table")
        files += tables
        left_out += others
    return files, left_out


def _in_folder(folder: str) -> tuple[list[str], list[str]]:
    def refuse(error: OSError) -> None:
        raise DapgcError(f"cannot read {error.filename}: {error.strerror}")

    paths = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        paths += [os.path.join(parent, name) for name in names if not name.startswith(_HIDDEN)]
    paths.sort(key=_natural)
    lines = {path: _first_line(path) for path in paths if _TABLE.fullmatch(path) or _TEXT.fullmatch(path)}
    lines = {path: line for path, line in lines.items() if line and not re.match(PREDICTIONS_MARK, line)}
    headers = {line.rstrip() for path, line in lines.items() if _TABLE.fullmatch(path)}

    def is_table(path: str) -> bool:
        if _TABLE.fullmatch(path):
            return True
        # Beside tables, a text file is more often a note.
        return lines[path].rstrip() in headers if headers else not _PROSE.match(os.path.basename(path))

    tables = dict.fromkeys(filter(is_table, lines))
    return list(tables), [path for path in paths if path not in tables]


def _natural(path: str) -> tuple[list[Any], str]:
    parts = re.split(r"(\d+)", path.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path


def _first_line(path: str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.readline(2**12)
    except OSError as error:
        raise DapgcError(f"cannot read {path}: {error.strerror}") from error


def _without_number(name: str) -> str:
    return _TRAILING_NUMBER.sub("", name) or name


def file_labels(files: Sequence[str], known: tuple[str, ...] = ()) -> list[str]:
    """Each file's label. Where a model's labels are `known`, the reading that finds most of them wins."""
    from dapgc.table.vocabulary import label_key, lookup

    paths = [Path(os.path.abspath(os.fsencode(file).decode(errors="replace"))) for file in files]
    stems = [clean(path.name.lstrip(".").partition(".")[0]) for path in paths]
    names, folders = list(map(_without_number, stems)), [clean(path.parent.name) for path in paths]
    parents = {path.parent for path in paths}
    are_nested = any(above in parents for parent in parents for above in parent.parents)
    # day1/wave.csv and day2/idle.csv are sorted by something else.
    are_batches = len(set(map(_without_number, folders))) == 1 or set(map(str.lower, folders)) <= SPLITS
    names_tell = len(set(names)) > 1 and not any(map(str.isdigit, names))
    by_folder = len(set(folders)) > 1 and not are_nested and not (are_batches and names_tell)
    find = lookup(known, label_key).find

    def known_files(labels: list[str]) -> int:
        return sum(count for label, count in Counter(labels).items() if find(label) != UNSEEN)

    return max((folders if by_folder else names, names, folders, stems), key=known_files)


def labels_note(labels: Sequence[str], most: int = 20) -> str:
    counts = [f"{quoted(label)} ({counted(n, 'file')})" for label, n in sorted(Counter(labels).items())]
    more = f" and {len(counts) - most:,} more" if len(counts) > most else ""
    return f"the labels come from the names of files or folders: {', '.join(counts[:most])}{more}"


def left_out_note(paths: Sequence[str]) -> str:
    return f"left out of the folder: {listed([os.path.basename(path) for path in paths], 4)}"
