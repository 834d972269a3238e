"""Messages and progress, on stderr."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dapgc.options import Progress
from dapgc.views.text import printable

_COMPILING = "Compiling the search for this machine: a few seconds, on the first run only."
_SECONDS_BETWEEN_LINES = 2, 30


def say(message: str) -> None:
    """A closed pipe or terminal must not end the work that the message is about."""
    try:
        print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


@contextmanager
def progress_display(quiet: bool) -> Iterator[Callable[[Progress], None]]:
    if quiet:
        yield lambda _: None
    elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        with _live_bar() as draw:
            yield _Tracker(draw)
    else:
        yield _Tracker(_PlainLines())


_Draw = Callable[[Progress, str], None]


class _Tracker:
    """Words the score and the time left, and announces the compile."""

    def __init__(self, draw: _Draw) -> None:
        self._draw = draw
        self._announced = False
        self._start: float | None = None

    def __call__(self, progress: Progress) -> None:
        if progress.stage == "compiling":
            if not self._announced:
                say(_COMPILING)
            self._announced, self._start = True, None
            return
        now = time.monotonic()
        started = self._start = self._start or now
        parts = []
        if progress.score is not None:
            size = "" if progress.bytes is None else f" in {progress.bytes:,} bytes"
            parts.append(f"best score {progress.score:.3f}{size}")
        if progress.seconds_left is not None and now - started > 0.5:
            minutes, seconds = divmod(round(progress.seconds_left), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        self._draw(progress, ", ".join(parts))


class _PlainLines:
    """A line for each better score and each tenth of the work, but neither a flood nor a long silence."""

    def __init__(self) -> None:
        self._when, self._shown = -float("inf"), Progress("", 0.0)

    def __call__(self, progress: Progress, status: str) -> None:
        least, most = _SECONDS_BETWEEN_LINES
        waited = time.monotonic() - self._when
        first_score = progress.score is not None and self._shown.score is None
        news = (progress.score or 0) > (self._shown.score or 0) or progress.done >= self._shown.done + 0.1
        if first_score or waited >= most or (waited >= least and news):
            say(", ".join(filter(None, [f"{progress.done:4.0%} {progress.stage}", status])))
            self._when, self._shown = time.monotonic(), progress


@contextmanager
def _live_bar() -> Iterator[_Draw]:
    from rich import progress as columns
    from rich.console import Console

    bar = columns.Progress(
        columns.SpinnerColumn("line"),
        columns.BarColumn(24),
        columns.TaskProgressColumn(),
        columns.TextColumn("{task.fields[status]}", markup=False),
        columns.TextColumn("{task.description}", style="dim", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("", total=1, status="")

    def draw(progress: Progress, status: str) -> None:
        bar.update(task, completed=progress.done, description=progress.stage, status=status)
        # Not started sooner, so that the compile's announcement has the line to itself.
        bar.start()

    try:
        yield draw
    finally:
        try:
            bar.stop()
        except OSError:
            say("")
