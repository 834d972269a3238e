"""Compiling hot loops with numba, cached on disk."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import numba
from numba.core import event

# numba checks only a function's own file, so it would keep running code inlined from these after an edit.
_INLINED = (
    "model/ops.py",
    "model/features.py",
    "model/schema.py",
    "vectors.py",
    "search/kernel/lanes.py",
    "search/kernel/accumulate.py",
    "search/loss/soft_routing.py",
)


def _inlined_digest() -> str:
    paths = [files("dapgc").joinpath(name) for name in _INLINED]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]


_DIGEST = _inlined_digest()


# No loop allocates, so numba's reference counts are off: threads would contend for them.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached and free of the GIL."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_DIGEST}"
        return numba.njit(**options | _OPTIONS)(function)

    return compile_lazily


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: event.Event) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def on_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if the block compiles anything that is not in the cache."""
    with event.install_listener("numba:compile", _FirstCompile(announce)):
        yield
