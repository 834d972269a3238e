"""Finding out before the work, not after it, that its result cannot be written."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dapgc.api.data import PathLike
from dapgc.errors import DapgcError


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of `inputs` under any name, or a table in one."""
    try:
        existing = os.stat(path) if os.path.basename(path) else None
    except FileNotFoundError:
        existing = None
    except OSError as error:
        raise DapgcError(f"cannot write {path}: {error.strerror}") from error
    if not os.path.basename(path) or (existing and stat.S_ISDIR(existing.st_mode)):
        raise DapgcError(f"cannot write {os.fspath(path)!r}: it names a folder, not a file")
    if existing and not os.access(path, os.W_OK):
        raise DapgcError(f"cannot write {path}: {os.strerror(errno.EACCES)}")
    if existing and not stat.S_ISREG(existing.st_mode):
        return
    for source in _files(inputs) if existing else ():
        with suppress(FileNotFoundError, NotADirectoryError):
            if existing and os.path.samestat(existing, os.stat(0 if source == "-" else source)):
                raise DapgcError(f"the output {path} is also an input, and writing it would destroy that")
    try:
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise DapgcError(f"cannot write {path}: {error.strerror}") from error


def _files(inputs: Iterable[PathLike | None]) -> list[PathLike]:
    paths = list(filter(None, inputs))
    if not any(map(os.path.isdir, paths)):
        return paths
    from dapgc.table.folders import data_files

    return [*data_files(paths)[0]]
