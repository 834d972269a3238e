"""Compiling hot loops with numba, cached on disk."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numba

# numba checks only a function's own file, so it would keep running code inlined from these after an edit.
_INLINED = ("ops.py", "schema.py", "search/lanes.py", "search/kernel.py", "search/draws.py")


def _inlined_digest() -> str:
    paths = [files("dapgc").joinpath(name) for name in _INLINED]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()[:8]


_DIGEST = _inlined_digest()


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached and free of the GIL."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_DIGEST}"
        return numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
            function
        )

    return compile_lazily
