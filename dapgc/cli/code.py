"""The commands that write source code and check it."""

import sys
from pathlib import Path
from typing import Any

import click

from dapgc import api
from dapgc.api.terminal import say
from dapgc.cli import shared
from dapgc.emit.targets import DEFAULT_LANG, FORMS, TARGETS
from dapgc.errors import DapgcError
from dapgc.limits import INT_TYPE_NAMES, LATENCY_UNITS


def _chip_option(meaning: str) -> shared.Decorator:
    chips = click.Choice(["host", *LATENCY_UNITS])
    return shared.option("--chip", type=chips, help=f"{meaning}  [default: the model's chip, else host]")


@click.command(short_help="Write a model as standalone source code.")
@shared.optional_model
@shared.option("--lang", type=click.Choice(list(TARGETS)), default=DEFAULT_LANG, show_default=True)
@shared.option("-o", "--output", type=shared.PATH, default=".", metavar="DIR", help="The folder to write to.")
@shared.option("--name", metavar="NAME", help="Names the files and C symbols.  [default: the model's stem]")
@shared.option(
    "--optimize",
    type=click.Choice(FORMS),
    help="C as straight-line code, or as compact tables and a small interpreter.  "
    "[default: the form that keeps to the model's limits, else speed]",
)
@_chip_option("Write C for this chip alone, or portable C for host.")
@shared.option(
    "--max-flash",
    type=click.IntRange(1),
    metavar="BYTES",
    help="Write the quickest C that fits, by the chip's compiler.",
)
@shared.option(
    "--int-type",
    type=click.Choice(INT_TYPE_NAMES),
    help="The inputs of the entry point that needs no floating point.  [default: as trained, else int32]",
)
@shared.option("--self-test", is_flag=True, help="Add a known-answer test to run on the hardware.")
@shared.option(
    "--force", is_flag=True, help="Replace files that dapgc did not generate, or that were edited."
)
@shared.quiet_option
def emit(model: str, point: int | None, output: str, name: str | None, quiet: bool, **options: Any) -> None:
    """Write MODEL (by default, the file named model) as source code that needs nothing from dapgc.

    \b
    Example:
      dapgc emit model --lang c -o firmware --optimize size
    """
    name = Path(model).stem if name is None else name
    options["note"] = None if quiet else say
    for path in api.emit(api.load(model, point), folder=output, name=name, protect=[model], **options):
        click.echo(path)
    if not quiet:
        chosen = "" if point is None else f" --point {point}"
        say(f"Next: dapgc verify {shared.as_argument(model)}{chosen} --files {shared.as_argument(output)}")


def _split_flags(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    from dapgc.chips.tools import split_words

    try:
        return [flag for text in given for flag in split_words(text)]
    except DapgcError as error:
        raise click.BadParameter(str(error)) from error


@click.command(short_help="Check that emitted code gives the trainer's answers.")
@shared.optional_model
@shared.data_option("Rows to check besides the generated ones")
@shared.option(
    "--lang",
    "langs",
    type=click.Choice(list(TARGETS)),
    multiple=True,
    help="Check only this language. May be repeated.  [default: each whose toolchain is found]",
)
@_chip_option("Run the C here, or cross-compile it and run it in an emulator.")
@shared.option("--cflags", multiple=True, metavar="FLAGS", callback=_split_flags, help="Your compiler flags.")
@shared.option(
    "--files", type=shared.PATH, metavar="PATH", help="Check only this emitted file, or folder of them."
)
@shared.json_option
@shared.file_options
def verify(
    model: str,
    point: int | None,
    data: tuple[str, ...],
    langs: tuple[str, ...],
    chip: str | None,
    cflags: list[str],
    files: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Build the code for MODEL and compare its paths, accumulators and labels with the interpreter's.

    Files emitted from it into the current folder are checked as they are. The exit status is 1 if anything
    differs, or if a limit that the model was trained for is broken.

    \b
    Example:
      dapgc verify model --data penguins.csv --chip cortex-m0 --cflags=-Os
    """
    loaded = api.load(model, point)
    options = shared.read_options(reading) if data else None
    # Files in this folder were probably emitted from the chosen point, not from another.
    nearby = "." if point is None else None
    verdict = api.verify(
        loaded,
        data or None,
        langs=langs,
        chip=chip,
        cflags=cflags,
        files=files,
        nearby=nearby,
        name=Path(model).stem,
        options=options,
    )
    if as_json:
        shared.print_json(verdict.as_json())
    else:
        shared.print_text("\n".join(verdict.lines()))
    if not verdict.ok:
        sys.exit(1)
