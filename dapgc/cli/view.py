"""The commands that present a model."""

from pathlib import Path
from typing import Any

import click

from dapgc import api
from dapgc.cli import shared
from dapgc.files import write_atomically

# These follow the terminal's encoding. Programs read the other views, and take them to be UTF-8.
_FOR_PEOPLE = ("rules", "programs", "front")
_REPORT_MARK = b'<meta name="generator" content="dapgc'


@click.command(short_help="Print a model as rules, a diagram or JSON.")
@shared.optional_model
@shared.option(
    "--format",
    "view",
    type=click.Choice(list(api.VIEWS)),
    help="Rules in your columns' units (the default), the exact integer programs, the size/accuracy front, "
    "a diagram, or a summary.",
)
@shared.json_option
def show(model: str, point: int | None, view: str | None, as_json: bool) -> None:
    """Print MODEL (by default, the file named model).

    \b
    Example:
      dapgc show model
      dapgc show model --format mermaid
    """
    if as_json and view not in (None, "json"):
        raise click.UsageError(f"--json and --format {view} exclude each other")
    view = "json" if as_json else view or "rules"
    text = api.show(api.load(model, point), view).rstrip("\n")
    click.echo(text if view in _FOR_PEOPLE else text.encode())


@click.command(short_help="Write one self-contained HTML page about a model.")
@shared.optional_model
@shared.data_option("Labelled rows for the confusion matrix, ROC and calibration")
@shared.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="FILE",
    help="'-' is stdout.  [default: the model's stem + .html]",
)
@shared.force_option
@shared.target_option
@shared.recording_option
@shared.file_options
def report(
    model: str, point: int | None, data: tuple[str, ...], output: str | None, force: bool, **reading: Any
) -> None:
    """Write a page with MODEL's graph, front, learning curve, confusion matrix, columns and cost.

    \b
    Example:
      dapgc report model --data penguins.csv -o penguins.html
    """
    loaded = api.load(model, point)
    output = f"{Path(model).stem}.html" if output is None else output
    if output != "-":
        shared.check_output(output, [model, *data], force, _REPORT_MARK, "a dapgc report")
    page = api.report(loaded, data or None, options=shared.read_options(reading) if data else None).encode()
    if output == "-":
        click.echo(page, nl=False)
    else:
        write_atomically(output, page)
        click.echo(output)
