"""One training run, by either method: weigh, encode, search and record."""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from msgspec import structs
from threadpoolctl import threadpool_limits

from dapgc.chips.catalog import CHIPS
from dapgc.chips.remembered import deployment_of
from dapgc.emit.emit_options import INT_TYPES, check_columns
from dapgc.encoding import fit_default, fit_measures, fit_min_max
from dapgc.encoding.digest import with_rows_digests
from dapgc.errors import DapgcError
from dapgc.jit import on_compile
from dapgc.model import Model
from dapgc.options import Progress, TrainOptions
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.warm_up import warm_up
from dapgc.table.types import Table
from dapgc.training.byte_windows import with_byte_windows
from dapgc.training.default import train_default
from dapgc.training.dependence import without_copies_of
from dapgc.training.encoded import EncodedTable
from dapgc.training.paper import train_paper
from dapgc.training.weights import class_factors, operating_point, weighted
from dapgc.training.windowing import row_noun_of, stream_of


def train_model(
    table: Table,
    options: TrainOptions,
    *,
    validation: Table | None = None,
    restart: int = 0,
    progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
    checkpoint: Path | None = None,
) -> Model:
    """Train a model. Setting `stop`, or running out of time, returns the best one so far.

    `validation` is read like `table`. `restart` changes the search's draws but not the held-out rows.
    A run resumes from `checkpoint` if it exists, and leaves one there only if it was stopped.
    """
    validation = None if validation is None else without_copies_of(table, validation)
    _check(table, options, validation)
    paper, report = options.method == "paper", progress or (lambda _: None)
    factors = class_factors(table, options)
    state = Checkpoint(checkpoint, fingerprint([table, validation], options, restart) if checkpoint else "")

    announce = partial(report, Progress("compiling", 0.0))
    with on_compile(announce):
        warm_up(options.method)
    deadline = None if options.time is None else time.monotonic() + options.time
    control = Control(options.threads or cpu_count(), stop or threading.Event(), deadline, report)

    report(Progress("encoding", 0.0))
    (rows, weights), stream = weighted(table, factors), stream_of(table)
    encoding = (fit_min_max if paper else fit_measures if stream else fit_default)(rows)
    source = EncodedTable(rows, weights, *encoding)
    if options.int_type != TrainOptions.int_type:
        schema = structs.replace(source.schema, slots=stream.slots) if stream else source.schema
        readers = stream.channels if stream else source.features
        check_columns(schema, readers, options.int_type, *INT_TYPES[options.int_type])
    held_out = None if validation is None else EncodedTable(*weighted(validation, factors), *encoding)

    # The search shares out its own work. A library's threads would only compete with it.
    with closing(control), threadpool_limits(1, "blas"), on_compile(announce):

        def search(**settings: Any) -> Model:
            method = train_paper if paper else train_default
            found = method(source, held_out, restart=restart, control=control, **settings)
            tables = [table] if validation is None else [table, validation]
            return with_byte_windows(found, tables) if options.int_type == "uint8" else found

        if options.chip:
            from dapgc.training.chip_search import train_for_chip

            model = train_for_chip(search, options, len(source.schema.labels), control, state)
        else:
            model = search(options=options, checkpoint=state)
    if control.stop.is_set():
        state.write()
    else:
        state.discard()
    model = with_rows_digests(model, table)
    training = structs.replace(model.training, ran_out_of_time=control.ran_out_of_time)
    return structs.replace(model, training=training, deployment=deployment_of(options))


def _check(table: Table, options: TrainOptions, validation: Table | None) -> None:
    options.check()
    if options.chip:
        CHIPS[options.chip].require_tools(to_run=False)
    if options.method == "paper" and (options.class_weight or table.weights is not None):
        raise DapgcError("the paper's method takes no weights")
    if operating_point(table, options) and options.method == "paper":
        raise DapgcError("the paper's method takes no operating point")
    if options.effort > 1 and options.method == "paper":
        raise DapgcError("the paper's method takes no effort: give it more steps or iterations")
    if validation is None:
        return
    noun = row_noun_of(table)
    if len(validation) < 2:
        raise DapgcError(
            f"the validation table needs at least two {noun}s that are no copies of training {noun}s"
        )
    if unknown := validation.schema.labels[len(table.schema.labels) :]:
        raise DapgcError(f"the validation table has the label {unknown[0]!r}, which no training {noun} has")


def fingerprint(tables: list[Table | None], options: TrainOptions, restart: int) -> str:
    """Of all that decides a run's result, so that one run never resumes another."""
    digest = hashlib.sha256(
        repr((version("dapgc"), replace(options, threads=None, time=None), restart)).encode()
    )
    for table in tables:
        if table is not None:
            digest.update(repr((table.schema, table.vouched, stream_of(table))).encode())
            for array in (*table.columns, table.classes, table.weights, table.groups):
                digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
