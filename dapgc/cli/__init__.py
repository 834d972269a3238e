"""The dapgc command."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from typing import Any, NoReturn

import click

from dapgc.api.terminal import say
from dapgc.cli.code import emit, verify
from dapgc.cli.predict import evaluate, explain, predict
from dapgc.cli.train import train
from dapgc.cli.view import report, show
from dapgc.errors import DapgcError

_BROKEN_PIPE = 141
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class _Commands(click.Group):
    """Lists commands in the order of use, and turns each failure into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                with warnings.catch_warnings():
                    warnings.showwarning = lambda message, *_: say(str(message))
                    return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except DapgcError as error:
            _fail(str(error))
        except MemoryError:
            _fail("out of memory")
        except KeyboardInterrupt:
            say("dapgc: interrupted")
            sys.exit(128 + signal.SIGINT)
        except OSError as error:
            # Python flushes stdout again as it exits, and would print that failure.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                sys.exit(_BROKEN_PIPE)
            _fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))


def _fail(message: str) -> NoReturn:
    say(f"dapgc: error: {' '.join(message.splitlines())}")
    sys.exit(1)


@click.group(
    cls=_Commands,
    commands=[train, emit, verify, predict, evaluate, show, explain, report],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="dapgc", message="dapgc %(version)s")
def dapgc() -> None:
    """Turn a table or a sensor log into a classifier small enough to read, and compile it to verified code.

    \b
    Example:
      dapgc train penguins.csv -o model
      dapgc emit --lang c
      dapgc verify
    """


def _shorten_start_and_exit() -> None:
    """Settings of the whole process, which the API leaves to its caller."""
    # The libraries make many objects that live to the end. Each full collection walks them all, as does exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # No command needs SciPy, but numba loads its linear algebra wherever it can be imported.
    modules: dict[str, Any] = sys.modules
    modules.setdefault("scipy", None)


def main() -> None:
    _shorten_start_and_exit()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding lets a half-written output remove itself.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    dapgc(prog_name="dapgc")
