"""Running the command, in this process or in one of its own."""

import csv
import io
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from dapgc.api import Interruption
from dapgc.cli import dapgc

PENGUINS = Path(__file__).parent.parent / "examples" / "penguins.csv"
QUICK = ("--method", "paper", "--iterations", "2", "--steps", "300", "--length", "5")
QUICK_OPTIONS = {"method": "paper", "iterations": 2, "steps": 300, "length": 5}


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(dapgc, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert status is None or result.exit_code == status, result.output
    return result


def refusal(*arguments):
    """The one line that the command fails with."""
    result = run(*arguments, status=1)
    assert result.stdout == ""
    assert result.stderr.count("dapgc: error: ") == 1
    last = result.stderr.splitlines()[-1]
    assert last.startswith("dapgc: error: ")
    return last


def start(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "dapgc", *map(str, arguments)], **streams | options)


def ctrl_c_halfway():
    """A block in which training sends this process SIGINT part of the way through."""
    report = Interruption.report

    def interrupt(self, progress):
        report(self, progress)
        # A search may end soon after its teacher, before it can tell how much is done.
        if progress.score is not None and (progress.done > 0.2 or progress.stage == "training a teacher"):
            signal.raise_signal(signal.SIGINT)

    return mock.patch.object(Interruption, "report", interrupt)


def records(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
