"""Writing a file so that a failure leaves the earlier one intact."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from dapgc.errors import DapgcError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes replace `path` in one step once the block ends without error."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A rename would destroy a device or a pipe.
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".dapgc-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DapgcError(f"cannot write {path}: {error.strerror or error}") from error


def refuse_foreign(path: str | os.PathLike[str], mark: bytes, kind: str) -> None:
    """An output replaces only an empty file, or one of its `kind`, whose start has the pattern `mark`."""
    with suppress(OSError):
        if Path(path).is_file():
            with open(path, "rb") as stream:
                start = stream.read(4096)
            if start and not re.search(mark, start):
                raise DapgcError(f"{path} is not {kind}: choose another name, or replace it with --force")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)
