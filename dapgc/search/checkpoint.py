"""Checkpoints: a search's state between rounds, in a file that holds data and never code."""

import time
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from dapgc.errors import DapgcError
from dapgc.files import write_atomically

State = TypeVar("State")

_SECONDS_BETWEEN_WRITES = 20
# How MessagePack starts the struct below.
FILE_MARK = rb"\A\x83\xa3run"


class _CheckpointFile(msgspec.Struct):
    run: str
    checksum: int
    state: bytes


class Checkpoint:
    """`run` identifies the data and options, so that one run never resumes another. No path, no file."""

    def __init__(self, path: Path | None = None, run: str = "") -> None:
        self._path, self._run = path, run
        self._state: object = None
        self._written = time.monotonic()

    def resume(self, start: State) -> State:
        """The state that was saved, or else `start`."""
        if self._path is None or not self._path.exists():
            self.record(start)
            return start
        try:
            file = msgspec.msgpack.decode(self._path.read_bytes(), type=_CheckpointFile)
            if file.run != self._run:
                raise DapgcError(f"{self._path} belongs to other data or options: delete it to start again")
            if file.checksum != zlib.crc32(file.state):
                raise msgspec.DecodeError
            return msgspec.msgpack.decode(file.state, type=type(start), dec_hook=_to_steps)
        except (OSError, msgspec.DecodeError, UnicodeError) as error:
            raise DapgcError(f"{self._path} is not a usable checkpoint: delete it to start again") from error

    def record(self, state: object) -> None:
        """`state` must not change afterwards."""
        self._state = state
        if time.monotonic() - self._written > _SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        if self._path is not None and self._state is not None:
            state = msgspec.msgpack.encode(self._state, enc_hook=np.ndarray.tolist)
            write_atomically(
                self._path, msgspec.msgpack.encode(_CheckpointFile(self._run, zlib.crc32(state), state))
            )
        self._written = time.monotonic()

    def discard(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)


def _to_steps(_: type, steps: Any) -> np.ndarray:
    return np.array(steps, np.int32).reshape(-1, 3)
