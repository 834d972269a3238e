"""Compiling hot loops with numba, cached on disk where that is possible."""

import gc
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numba
from numba.core import caching, event

# No loop allocates, so numba's reference counts are off: threads would contend for them.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_IMPORT = re.compile(r"^from (dapgc\S*) import (\([^)]*|.*)", re.MULTILINE)


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached and free of the GIL."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        # numba checks only a function's own file, so after an edit it would run stale code from the others.
        function.__qualname__ += f"_{_digest(function.__module__)}"
        dispatcher = numba.njit(**_OPTIONS | options)(function)
        # In place of `cache=True`. The error means that no folder is writable.
        with suppress(RuntimeError):
            dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return compile_lazily


@cache
def _digest(module: str) -> str:
    """A hash of a module and of all that it imports from this package, however indirectly."""
    source = inspect.getsource(sys.modules[module])
    imported = [
        _digest(f"{parent}.{name}" if f"{parent}.{name}" in sys.modules else parent)
        for parent, names in _IMPORT.findall(source)
        for name in re.findall(r"\w+", names)
    ]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:8]


class _OptionalCache(caching.FunctionCache):
    """A file that cannot be read or written costs a compile, where numba's own cache would raise."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and collecting among them would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
