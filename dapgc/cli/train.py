"""The train command."""

from __future__ import annotations

import math
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dapgc import api
from dapgc.api.readings import describe, interface_changes
from dapgc.api.terminal import progress_display, say
from dapgc.cli import shared
from dapgc.errors import DapgcError
from dapgc.files import refuse_foreign
from dapgc.model.model_file import refuse_other_file
from dapgc.options import SETTINGS, TrainOptions

if TYPE_CHECKING:
    from dapgc.model.schema import Schema
    from dapgc.table import Table


class _FiniteRange(click.FloatRange):
    """click's own range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _setting_options(paper_only: bool) -> Iterator[shared.Decorator]:
    for name, (text, allowed, metavar, is_paper) in SETTINGS.items():
        kind: click.ParamType
        if isinstance(allowed, float):
            kind = _FiniteRange(0, allowed, min_open=True)
        elif isinstance(allowed, tuple):
            kind = click.Choice(allowed)
        else:
            kind = click.IntRange(allowed[0], allowed[-1])
        default = "" if (value := getattr(TrainOptions, name)) is None else f"  [default: {value}]"
        if is_paper == paper_only:
            yield shared.option(
                _flag(name), type=kind, metavar=metavar, help="Paper: " * is_paper + text + default
            )


def _class_weights(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> Any:
    if given in ((), ("balanced",)):
        return given[0] if given else None
    return dict(
        _by_label(text, "LABEL=WEIGHT, and 'balanced' must stand alone", _FiniteRange(0)) for text in given
    )


def _label_and_share(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> Any:
    if len(given) > 1:
        raise click.BadParameter("a model has one operating point, so give it once")
    return dict(_by_label(text, "LABEL=SHARE", _FiniteRange(0, 1)) for text in given) or None


def _by_label(text: str, form: str, numbers: _FiniteRange) -> tuple[str, float]:
    label, equals, number = text.rpartition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not {form}")
    return label, numbers.convert(number, None, None)


def _operating_point_option(flag: str, meaning: str) -> shared.Decorator:
    return shared.option(flag, multiple=True, metavar="LABEL=SHARE", callback=_label_and_share, help=meaning)


def _column_option(flag: str, meaning: str) -> shared.Decorator:
    return shared.option(flag, multiple=True, metavar="COLUMN", help=f"{meaning}; repeatable.")


@click.command(short_help="Learn a model from a table or a sensor log.")
@shared.data_argument
@shared.option("-o", "--output", type=shared.PATH, default="model", metavar="FILE", show_default=True)
@shared.target_option
@shared.combined(*_setting_options(paper_only=False))
@_operating_point_option("--min-recall", "Reach this recall for a label, with the fewest false alarms.")
@_operating_point_option(
    "--max-false-alarms", "Keep a label's false-alarm rate to this, with the best recall."
)
@shared.option(
    "--class-weight",
    multiple=True,
    metavar="balanced|LABEL=WEIGHT",
    callback=_class_weights,
    help="Make all classes count alike, or weigh one; repeatable.",
)
@shared.option("--weight", metavar="COLUMN", help="The column of row weights.")
@shared.option("--group", metavar="COLUMN", help="Rows that share this column's value are held out together.")
@shared.recording_option
@shared.option("--validation", type=shared.PATH, metavar="FILE", help="Labelled rows to judge the model on.")
@shared.option(
    "--like",
    type=shared.PATH,
    metavar="OLD",
    help="Keep this model's inputs, category codes, units, classes and window.",
)
@shared.option(
    "--restarts", type=click.IntRange(1), default=1, metavar="N", help="Search N times and keep the best."
)
@shared.option("--cv", type=click.IntRange(2), metavar="FOLDS", help="Also report cross-validated accuracy.")
@shared.option("--dask", metavar="ADDRESS", help="Run restarts and folds on this Dask scheduler's workers.")
@shared.option("--checkpoint", type=shared.PATH, metavar="FILE", help="[default: the output + .checkpoint]")
@shared.option(
    "--resume/--no-resume", default=True, help="Go on from the checkpoint (the default), or drop it."
)
@shared.force_option
@shared.quiet_option
@_column_option("--drop", "Do not learn from this column")
@_column_option("--categorical", "Read this column as categories")
@_column_option("--numeric", "Read this column as numbers")
@shared.option(
    "--keep-case", is_flag=True, help="Labels or categories that differ by letter case are distinct."
)
@shared.file_options
@shared.combined(*_setting_options(paper_only=True))
def train(data: tuple[str, ...], output: str, **given: Any) -> None:
    """Learn a classifier from DATA: CSV or TSV (plain or compressed), Parquet, xlsx, or '-' for stdin.

    DATA may be several files or a folder. With no label column, their names give the labels.

    Ctrl-C saves the best model so far, and the same command then resumes.

    \b
    Example:
      dapgc train penguins.csv -o model --target species --max-bytes 256
    """
    _check_usage(data, output, given)
    checkpoint = _check_outputs(data, output, given)
    like = None if given["like"] is None else api.load(given["like"])
    if like and like.stream:
        given |= {"window": given["window"] or like.stream.window, "hop": given["hop"] or like.stream.hop}
    if given["hop"] and not given["window"]:
        raise click.UsageError("--hop needs --window")
    options = TrainOptions(**shared.fields_of(TrainOptions, given))
    table, validation = _read(data, given, options, like.input_schema if like else None)
    if given["cv"]:
        from dapgc.training.cross_validation import split_into_folds
        from dapgc.training.windowing import windowed

        split_into_folds(windowed(table, options), given["cv"], options.seed)
    if checkpoint and not given["resume"]:
        api.discard_checkpoint(checkpoint)
    elif checkpoint and os.path.exists(checkpoint) and not given["quiet"]:
        say(f"Resuming from {checkpoint} (--no-resume starts again).")

    with _cluster(given["dask"]):
        with _interruptible(given["quiet"]) as watch:
            model = api.train(
                table,
                options,
                validation=validation,
                restarts=given["restarts"],
                checkpoint=checkpoint,
                progress=watch.report,
                stop=watch.stop,
            )
            api.save(model, output, force=given["force"])
        if watch.received:
            again = " The same command resumes." if checkpoint and os.path.exists(checkpoint) else ""
            say(f"Stopped early: this is the best model so far.{again}")
        shared.print_text(api.show(model, "front"))
        if given["cv"] and not watch.received:
            with progress_display(given["quiet"]) as report:
                folds = api.cross_validate(
                    table, options, folds=given["cv"], restarts=given["restarts"], progress=report
                )
            shared.print_text(f"\n{folds.text()}")
    if not given["quiet"]:
        say(f"\nSaved {output}. Next: dapgc emit {shared.as_argument(output)} --lang c")
    if watch.received:
        sys.exit(128 + watch.received)


def _check_usage(data: tuple[str, ...], output: str, given: dict[str, Any]) -> None:
    for name, setting in SETTINGS.items():
        if setting.paper_only and given[name] is not None and given["method"] != "paper":
            raise click.UsageError(f"{_flag(name)} applies only with --method paper")
    for name in ("max_flash", "max_latency"):
        if given[name] and not given["chip"]:
            raise click.UsageError(f"{_flag(name)} needs --chip")
    if output == "-":
        raise click.UsageError("the model needs a file of its own, not stdout")
    if "-" in data and given["validation"] == "-":
        raise click.UsageError("stdin cannot be both the data and the validation file")
    if given["dask"] and given["restarts"] == 1 and not given["cv"]:
        raise click.UsageError("--dask applies only with --restarts or --cv")


def _check_outputs(data: tuple[str, ...], output: str, given: dict[str, Any]) -> str | None:
    """Return the checkpoint's path. The model may replace the one that it is like."""
    inputs = [*data, given["validation"]]
    api.check_output(output, inputs)
    if not given["force"]:
        refuse_other_file(output)
    checkpoint = f"{output}.checkpoint" if given["checkpoint"] is None else given["checkpoint"]
    if Path(checkpoint).resolve() == Path(output).resolve():
        raise click.UsageError("the checkpoint and the model need a file each")
    if _is_device(given["checkpoint"] or output):
        return None
    api.check_output(checkpoint, [*inputs, given["like"]])
    if given["checkpoint"] and not given["force"]:
        from dapgc.search.checkpoint import FILE_MARK

        refuse_foreign(checkpoint, FILE_MARK, "a checkpoint")
    return checkpoint


def _is_device(path: str) -> bool:
    """Such as /dev/null or a pipe, which can keep no checkpoint."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _read(
    data: tuple[str, ...], given: dict[str, Any], options: TrainOptions, like: Schema | None
) -> tuple[Table, Table | None]:
    from dapgc.training.windowing import count_windows

    reading = shared.read_options(given | {"stream": given["window"] is not None})
    table = api.read(data, options=reading, like=like)
    if not given["quiet"]:
        _, windows, notes = count_windows(table, options) if options.window else (0, "", [])
        say("\n".join([*describe(table, windows), *notes]))
    for change in interface_changes(like, table.schema):
        say(change)
    if given["validation"] is None:
        return table, None
    validation = api.read_validation(table, given["validation"], options=reading)
    count, windows, notes = count_windows(validation, options) if options.window else (0, "", [])
    if windows and not count:
        raise DapgcError(f"the validation log has {windows}")
    if not given["quiet"]:
        read = f"Read {len(validation):,} validation rows." + f" They make {windows}." * bool(windows)
        say("\n".join([read, *validation.notes, *notes]))
    return table, validation


@contextmanager
def _interruptible(quiet: bool) -> Iterator[api.Interruption]:
    signals = [signal.SIGINT, signal.SIGTERM]
    # A closed terminal saves too, unless nohup asked for the run to go on.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    with progress_display(quiet) as report, api.Interruption(signals, report) as watch:
        try:
            yield watch
        except KeyboardInterrupt:
            say("Stopped before there was a model to save.")
            sys.exit(128 + (watch.received or signal.SIGINT))


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client

        client = Client(address)
    except ImportError as error:
        raise DapgcError("--dask needs Dask: pip install 'dask[distributed]'") from error
    except (OSError, ValueError) as error:
        raise DapgcError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        yield
