"""The commands that run a model on rows."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from dapgc import api
from dapgc.api.predicting import is_formula
from dapgc.api.terminal import say
from dapgc.cli import shared
from dapgc.files import replacing, write_atomically


@click.command(short_help="Write a label for each row, or each window.")
@shared.model_argument
@shared.data_argument
@shared.option("-o", "--output", type=shared.PATH, default="-", metavar="FILE", help="[default: stdout]")
@shared.option("--proba", is_flag=True, help="Add a column of probabilities for each class.")
@shared.option("--exact-labels", is_flag=True, help="Put no apostrophe before a label that is a formula.")
@shared.force_option
@shared.recording_option
@shared.file_options
def predict(
    model: str,
    point: int | None,
    data: tuple[str, ...],
    output: str,
    proba: bool,
    exact_labels: bool,
    force: bool,
    **reading: Any,
) -> None:
    """Write CSV with a prediction for each row of DATA ('-' is stdin). Columns are matched by name.

    A model that was trained with --window gives one for each window, with the row in which that ends.

    \b
    Example:
      dapgc predict model penguins.csv -o predictions.csv --proba
    """
    from dapgc.table.folders import PREDICTIONS_MARK

    loaded = api.load(model, point)
    if output != "-":
        shared.check_output(output, [model, *data], force, PREDICTIONS_MARK, "a file of predictions")
    with nullcontext(sys.stdout.buffer) if output == "-" else replacing(output) as stream:
        options = shared.read_options(reading)
        api.predict_csv(loaded, data, stream, proba=proba, exact_labels=exact_labels, options=options)
    if not exact_labels and (formula := next(filter(is_formula, loaded.schema.labels), None)):
        say(
            f"The label {formula!r} follows an apostrophe, or a spreadsheet would run it: see --exact-labels."
        )


def _share(_context: click.Context, _option: click.Parameter, share: float) -> float:
    # click.FloatRange lets nan through.
    if not 0 <= share <= 1:
        raise click.BadParameter(f"{share} is not a share from 0 to 1")
    return share


@click.command("eval", short_help="Measure a model on labelled rows.")
@shared.model_argument
@shared.data_argument
@shared.option(
    "--min-accuracy",
    default=0.0,
    metavar="SHARE",
    callback=_share,
    help="Exit with status 1 if the accuracy is below this share, from 0 to 1.",
)
@shared.option("--plot", type=shared.PATH, metavar="FILE.svg", help="Write the ROC and calibration plots.")
@shared.force_option
@shared.json_option
@shared.target_option
@shared.recording_option
@shared.file_options
def evaluate(
    model: str,
    point: int | None,
    data: tuple[str, ...],
    min_accuracy: float,
    plot: str | None,
    force: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Print accuracy, AUC, log loss, each class's precision and recall, and the confusion matrix.

    \b
    Example:
      dapgc eval model penguins.csv
      dapgc eval model penguins.csv --min-accuracy 0.9 --plot penguins.svg
    """
    if plot is not None and Path(plot).suffix.lower() != ".svg":
        raise click.BadParameter("the plots are SVG, so name a file that ends in .svg", param_hint="--plot")
    loaded = api.load(model, point)
    if plot:
        shared.check_output(plot, [model, *data], force, b"<dc:title>dapgc</dc:title>", "a dapgc plot")
    evaluation, unlabelled = api.evaluate(loaded, data, options=shared.read_options(reading))
    if unlabelled:
        say(f"Rows left out for having no label: {unlabelled:,}")
    if as_json:
        shared.print_json(evaluation.as_json())
    else:
        shared.print_text(evaluation.text())
    if plot:
        write_atomically(plot, api.plot(evaluation).encode())
    evaluation.require(min_accuracy)


def _values(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if bad := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{bad[0]!r} is not COLUMN=VALUE")
    return {name: value for name, _, value in (text.partition("=") for text in given)}


@click.command(short_help="Show why one row gets its label.")
@shared.model_argument
@click.argument("data", type=shared.PATH, nargs=-1)
@shared.option(
    "--row",
    type=click.IntRange(1),
    metavar="N",
    help="The row of DATA, or in a log the window, from 1.  [default: 1]",
)
@shared.option(
    "--end-row", type=click.IntRange(1), metavar="N", help="The window that ends in this row of a log."
)
@shared.option(
    "--set",
    "values",
    multiple=True,
    metavar="COLUMN=VALUE",
    callback=_values,
    help="A value of your own, in place of the row's or of a window's measure; repeatable.",
)
@shared.json_option
@shared.recording_option
@shared.file_options
def explain(
    model: str,
    point: int | None,
    data: tuple[str, ...],
    row: int | None,
    end_row: int | None,
    values: dict[str, str],
    as_json: bool,
    **reading: Any,
) -> None:
    """Print a row's path, each node's value against its threshold, each bid, and the columns that mattered.

    The row comes from DATA, from --set, or from both.

    \b
    Example:
      dapgc explain model penguins.csv --row 7 --set bill_length_mm=50
    """
    if not data and (row or end_row or not values):
        raise click.UsageError("give DATA, or the row's values with --set")
    if row and end_row:
        raise click.UsageError("--row and --end-row exclude each other")
    options = shared.read_options(reading)
    explanation = api.explain(
        api.load(model, point),
        data or None,
        row=(row or 1) - 1,
        end_row=end_row,
        values=values,
        options=options,
    )
    if as_json:
        shared.print_json(explanation.as_json())
    else:
        shared.print_text(explanation.text())
