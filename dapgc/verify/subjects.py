"""The code to check: fresh from the model, or files that were emitted earlier."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from dapgc.chips.remembered import remembered_options
from dapgc.emit.c.stream_sources import GRAPH_SUFFIX, RESULT_TYPE
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.names import c_prefix
from dapgc.emit.rendering import render
from dapgc.emit.stamp import Stamp, read_stamp
from dapgc.emit.targets import TARGETS, Target
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.graph import vertex_name
from dapgc.verify.inputs.generated import known_answers

# A node's or a team's name where its code begins, as opposed to a jump to it.
_NODE_START = re.compile(r"(?<!goto )(?<!return )(?<!return _)(?<![{?:] )(?:node|team)[_ ](\d+)")


@dataclass(frozen=True)
class Subject:
    """`files` are what ships, and `traced()` is the same code made afresh with tracing.

    There are no files where `problems` rule out running them. Code that `ships` is what was emitted, or what
    a bare `emit` would write.
    """

    title: str
    lang: str
    options: EmitOptions
    files: dict[str, str] = field(default_factory=dict)
    traced: Callable[[], dict[str, str]] = dict
    problems: Sequence[str] = ()
    edited_nodes: Sequence[int] = ()
    ships: bool = True
    is_stream: bool = False

    @property
    def graph_prefix(self) -> str:
        """Of the C functions that take rows. In a stream those are the measures of a window."""
        return self.prefix + GRAPH_SUFFIX * self.is_stream

    @property
    def graph_type(self) -> str:
        return RESULT_TYPE if self.is_stream else self.options.int_type

    @property
    def prefix(self) -> str:
        return c_prefix(self.options.name)

    def place(self, files: dict[str, str], folder: Path) -> Path:
        """Write the files into a new folder, and return the one to run."""
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_bytes(text.encode())
        return folder / f"{self.prefix}{TARGETS[self.lang].suffixes[0]}"


@dataclass(frozen=True)
class _Emitted:
    path: Path
    text: str
    stamp: Stamp


def gather(
    model: Model, langs: Sequence[str], name: str, files: Path | None, nearby: Path | None, chip: str = "host"
) -> tuple[list[Subject], list[str]]:
    """The subjects, and notes on files that were passed over."""
    prefix = c_prefix(name)
    if files is not None:
        groups = _find_emitted(files, "*", langs)
        if not groups:
            raise DapgcError(f"no {' or '.join(langs)} code emitted by dapgc is at {files}")
        # A folder may hold other models too. A name is this model's if any file under it was made from it.
        names = {prefix} | {key[0] for key, group in groups.items() if _is_from(model, group)}
        ours = {key: group for key, group in groups.items() if key[0] in names} or groups
        others = [str(file.path) for key, group in groups.items() if key not in ours for file in group]
        notes = [f"Not checked, as they come from another model: {', '.join(others)}."] if others else []
        return [_from_files(model, group) for group in ours.values()], notes

    groups = {} if nearby is None else _find_emitted(nearby, f"{prefix}*", langs)
    subjects, notes = [], []
    for key, (file, *_) in list(groups.items()):
        if file.stamp.options.chip not in (None, chip):
            notes.append(f"Not checked, as it is for {file.stamp.options.chip}: {file.path}.")
            del groups[key]
    for lang in langs:
        found = [_from_files(model, groups[prefix, lang])] if (prefix, lang) in groups else []
        covered = {_title(lang, subject.options) for subject in found if subject.files}
        if TARGETS[lang].packages in langs:
            subjects += found
            continue
        usual = remembered_options(model, name, lang)
        usual = usual if usual.chip == chip else replace(usual, chip=None)
        forms = dict.fromkeys(
            [*(replace(usual, optimize=form, coded=0) for form in TARGETS[lang].forms), usual]
        )
        found += [
            replace(_fresh(model, lang, options), ships=options == usual)
            for options in forms
            if _title(lang, options) not in covered
        ]
        subjects += found
    return subjects, notes


def chip_of(files: Path) -> str | None:
    """The one chip that these files were emitted for, if there is one."""
    groups = _find_emitted(files, "*", list(TARGETS)).values()
    chips = {file.stamp.options.chip for group in groups for file in group} - {None}
    return chips.pop() if len(chips) == 1 else None


def _title(lang: str, options: EmitOptions) -> str:
    return f"{lang}, {options.optimize}" if len(TARGETS[lang].forms) > 1 else lang


def _fresh(model: Model, lang: str, options: EmitOptions) -> Subject:
    files, traced = _sources(model, lang, options), partial(_sources, model, lang, options, traced=True)
    return Subject(_title(lang, options), lang, options, files, traced, is_stream=bool(model.stream))


def _sources(model: Model, lang: str, options: EmitOptions, **settings: Any) -> dict[str, str]:
    """The files that run, by their names alone."""
    files = {Path(name): text for name, text in render(model, lang, options, **settings).items()}
    return {path.name: text for path, text in files.items() if path.suffix in TARGETS[lang].suffixes}


def _is_from(model: Model, group: list[_Emitted]) -> bool:
    return any(file.stamp.model_hash == model.hash for file in group)


def _find_emitted(place: Path, pattern: str, langs: Sequence[str]) -> dict[tuple[str, str], list[_Emitted]]:
    """Stamped files by name and language. A file brings along the others that were emitted with it."""
    groups = defaultdict(list)
    for lang in langs:
        for path in filter(Path.is_file, _paths(place, pattern, TARGETS[lang])):
            try:
                text = path.read_text("utf-8-sig", errors="replace")
            except OSError as error:
                raise DapgcError(f"cannot read {path}: {error.strerror}") from error
            if (stamp := read_stamp(text)) and stamp.lang == lang:
                groups[c_prefix(stamp.options.name), lang].append(_Emitted(path, text, stamp))
    return groups


def _paths(place: Path, pattern: str, target: Target) -> list[Path]:
    if place.is_dir():
        found = (path for folder in target.folders for path in place.glob(f"{folder}/{pattern}"))
        return sorted(path for path in found if path.suffix in target.suffixes)
    return (
        [place.with_suffix(suffix) for suffix in target.suffixes]
        if place.suffix in target.suffixes
        else [place]
    )


def _from_files(model: Model, group: list[_Emitted]) -> Subject:
    lang, options = group[0].stamp.lang, group[0].stamp.options
    title = f"{_title(lang, options)} ({group[0].path})"
    problems = [_staleness(model, file) for file in group if file.stamp.model_hash != model.hash]
    if problems:
        return Subject(title, lang, options, problems=problems)

    answers = known_answers(model) if options.self_test else ()
    fresh = _sources(model, lang, options, known_answers=answers)
    files, edited_nodes = {}, []
    for name, original in fresh.items():
        candidates = [file for file in group if file.path.suffix == Path(name).suffix]
        if not candidates:
            problem = f"{name} is missing, or has lost its first line"
            return Subject(title, lang, options, problems=[problem])
        # Where copies lie side by side, the one that still has its emitted name is the one that runs.
        file = min(candidates, key=lambda file: file.path.name != name)
        files[name] = file.text
        if file.stamp.edited:
            problem, nodes = _describe_edit(model, file, original)
            problems.append(problem)
            edited_nodes += nodes
        if file.stamp.options != options:
            problems.append(f"{file.path} was emitted with other options than {group[0].path}")
    traced = partial(_sources, model, lang, options, traced=True, known_answers=answers)
    return Subject(title, lang, options, files, traced, problems, edited_nodes, is_stream=bool(model.stream))


def _staleness(model: Model, file: _Emitted) -> str:
    for point in range(len(model.front)):
        if model.at_point(point).hash == file.stamp.model_hash:
            return (
                f"{file.path} comes from point {point} of the front; pass --point {point}, or emit it again"
            )
    same = file.stamp.interface_hash == model.interface_hash
    callers = "its callers need no change" if same else "its inputs or labels differ too"
    return f"{file.path} is stale: it comes from another model, and {callers}; emit it again"


def _describe_edit(model: Model, file: _Emitted, original: str) -> tuple[str, list[int]]:
    before, after = original.splitlines(), file.text.splitlines()
    # Another first line means that another version of dapgc made it, so its original text is not known.
    changes = difflib.SequenceMatcher(None, before, after).get_opcodes() if before[0] in after else []
    changed = [(start, stop, line) for kind, start, stop, line, _ in changes if kind != "equal"]
    owners = _owners(before)
    nodes = sorted(
        {node for start, stop, _ in changed for node in owners[start : max(stop, start + 1)]} - {-1}
    )
    where = f" at line {changed[0][2] + 1}" if changed else ""
    if nodes:
        names = ", ".join(vertex_name(model.graph, node) for node in nodes[:8])
        where += f", in {names}{' and more' if nodes[8:] else ''}"
    return f"{file.path} was edited{where}", nodes


def _owners(lines: list[str]) -> list[int]:
    """The vertex whose code each line is part of, or -1. It runs on until a blank line or the next one."""
    owners, node = [], -1
    for line in lines:
        if start := _NODE_START.search(line):
            node = int(start[1])
        elif not line.strip():
            node = -1
        owners.append(node)
    return owners
