"""The model as one versioned JSON file."""

import os
from typing import Any, Literal

import msgspec
from msgspec import Struct

from dapgc.errors import DapgcError
from dapgc.files import refuse_foreign, write_atomically
from dapgc.limits import MAX_MODEL_FILE_BYTES
from dapgc.model import Model
from dapgc.model.validity import check_model

FORMAT = "dapgc-model"
VERSION = 2


class _Header(Struct):
    format: str
    version: int


class _File(_Header, forbid_unknown_fields=True):
    model: Model


class _Format1(_File, forbid_unknown_fields=True):
    """Format 1 also stated its number format. Each key added since defaults to what that format meant."""

    fraction_bits: Literal[7]
    accumulator_bits: Literal[16]


def refuse_other_file(path: str | os.PathLike[str]) -> None:
    refuse_foreign(path, b'"format": *"%s"' % FORMAT.encode(), "a dapgc model")


def save(model: Model, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """A file that is not a model is replaced only with `force`."""
    if not force:
        refuse_other_file(path)
    check_model(model)
    content = msgspec.json.encode(_File(FORMAT, VERSION, model)) + b"\n"
    _check_size(content, path)
    write_atomically(path, content)


def load(path: str | os.PathLike[str]) -> Model:
    try:
        with open(path, "rb") as stream:
            content = stream.read(MAX_MODEL_FILE_BYTES + 1)
    except OSError as error:
        raise DapgcError(f"cannot read the model {path}: {error.strerror}") from error
    _check_size(content, path)
    header = _decode(content, _Header, path)
    if header.format != FORMAT or header.version < 1:
        raise DapgcError(f"{path} is not a dapgc model")
    if header.version > VERSION:
        raise DapgcError(f"{path} has model format {header.version}, newer than {VERSION}: upgrade dapgc")
    file: _File = _decode(content, _Format1 if header.version == 1 else _File, path)
    try:
        check_model(file.model)
    except DapgcError as error:
        raise DapgcError(f"{path} is not a valid model: {error}") from error
    return file.model


def _decode(content: bytes, shape: type, path: str | os.PathLike[str]) -> Any:
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DapgcError(f"{path} is not a valid model: {' '.join(str(error).split())}") from error


def _check_size(content: bytes, path: str | os.PathLike[str]) -> None:
    if len(content) > MAX_MODEL_FILE_BYTES:
        raise DapgcError(f"{path} is past the limit of {MAX_MODEL_FILE_BYTES >> 20} MiB for a model file")
