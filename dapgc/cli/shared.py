"""Arguments and options that several commands take."""

from __future__ import annotations

import json
import shlex
import signal
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from dapgc import api
from dapgc.files import refuse_foreign

if TYPE_CHECKING:
    from dapgc.table import ReadOptions

Decorator = Callable[[Any], Any]
# Whether a file can be read or written is the API's to say, as bad data rather than bad usage.
PATH = click.Path(readable=False, allow_dash=True)


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> Any:
        """Ranges such as x>=1 crowd the help, and a value outside one is told anyway."""
        return {key: text for key, text in super().get_help_extra(ctx).items() if key != "range"}


option = partial(click.option, cls=_Option)


def combined(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


point_option = option(
    "--point", type=int, metavar="N", help="Use this point of the size/accuracy front, as train lists them."
)
optional_model = combined(click.argument("model", type=PATH, default="model"), point_option)
model_argument = combined(click.argument("model", type=PATH), point_option)
data_argument = click.argument("data", type=PATH, nargs=-1, required=True)
json_option = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
quiet_option = option("-q", "--quiet", is_flag=True, help="Print no progress or notes.")
force_option = option("--force", is_flag=True, help="Replace a file that this command did not write.")
target_option = option("--target", metavar="COLUMN", help="The column that holds the labels.")
recording_option = option(
    "--recording", metavar="COLUMN", help="Windows start afresh where this column changes."
)
file_options = combined(
    option("--missing", multiple=True, metavar="MARK", help="Another mark for a missing value; repeatable."),
    option("--header/--no-header", default=None, help="Whether the file has a row of column names."),
    option("--separator", metavar="CHAR", help="The character between values, or 'tab'."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--encoding", metavar="NAME", help="The text encoding, such as cp1250."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)


def data_option(meaning: str) -> Decorator:
    return option("--data", type=PATH, multiple=True, metavar="PATH", help=f"{meaning}; repeatable.")


def fields_of(kind: type, given: dict[str, Any]) -> dict[str, Any]:
    """The given options that are fields of this dataclass."""
    return {field.name: given[field.name] for field in fields(kind) if given.get(field.name) is not None}


def read_options(given: dict[str, Any]) -> ReadOptions:
    """Also loads the reader."""
    import polars  # noqa: F401

    from dapgc.table import ReadOptions

    # Loading polars makes system calls restart after Ctrl-C, which then could not end a wait for input.
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)
    return ReadOptions(**fields_of(ReadOptions, given))


def check_output(path: str, inputs: Iterable[str | None], force: bool, mark: bytes, kind: str) -> None:
    """Without `force`, the path may replace only a file of this `kind`, which has the pattern `mark`."""
    api.check_output(path, inputs)
    if not force:
        refuse_foreign(path, mark, kind)


def as_argument(path: str) -> str:
    """A path as it is typed in a shell."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def print_text(text: str) -> None:
    click.echo(text.rstrip("\n"))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
