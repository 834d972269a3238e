"""Running compilers and emulators, with their failures as one-line errors."""

import os
import re
import shlex
import subprocess
import threading
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from dapgc.errors import DapgcError

RUNTIME = Path(str(files("dapgc.runtime")))
# With a call in every node, forced inlining makes a traced build slow to compile.
UNFORCED_INLINING = "-Dalways_inline=unused"

Command = Sequence[str | Path]


class TooLargeError(DapgcError):
    """The program does not fit the chip's flash or RAM."""


def split_words(text: str) -> list[str]:
    """As a shell would, but Windows paths keep their backslashes: one escapes only a quote or a space."""
    try:
        words = shlex.split(re.sub(r"""\\(?!["' ])""", "\0", text))
    except ValueError as error:
        raise DapgcError(f"cannot split {text!r} into words: {error}") from error
    return [word.replace("\0", "\\") for word in words]


def run_tool(
    command: Command,
    folder: Path | None = None,
    *,
    seconds: float = 600,
    stop_at: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> tuple[int, str]:
    """The exit status, and stdout and stderr together. A line that holds `stop_at` ends the tool."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise DapgcError(f"cannot run {command[0]}: {error.strerror}") from error
    timed_out = threading.Event()

    def give_up() -> None:
        timed_out.set()
        process.kill()

    deadline = threading.Timer(seconds, give_up)
    deadline.start()
    lines = []
    with process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                if stop_at and stop_at in line:
                    break
            else:
                process.wait()
        finally:
            deadline.cancel()
            process.kill()
    if timed_out.is_set():
        raise DapgcError(f"{command[0]} did not finish in {seconds:.0f} seconds")
    return process.returncode, "".join(lines)


def support_flags(defines: Mapping[str, object]) -> list[str]:
    """To follow the user's flags when compiling a harness, which shares their ABI but not their dialect."""
    return ["-xc", "-std=gnu99", "-w", *(f"-D{name}={value}" for name, value in defines.items())]


def build(command: Command, folder: Path | None = None) -> str:
    """The output of a build step, which must succeed."""
    status, output = run_tool(command, folder)
    if status:
        lines = [line.strip() for line in output.splitlines() if line.strip()] or [f"exit status {status}"]
        too_large = ("overflowed", "not fit", "not within")
        telling = ("error", "undefined", "cannot", *too_large)
        cause = next((line for line in lines if any(word in line for word in telling)), lines[-1])
        kind = TooLargeError if any(word in output for word in too_large) else DapgcError
        raise kind(f"{command[0]} failed: {cause}")
    return output
