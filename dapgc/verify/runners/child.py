"""Loads compiled code through cffi and calls it. Run as a script, apart from the verifying process.

Edited code may crash, and a library built with -Ofast changes the floating-point mode of whatever loads it.
"""

import json
import mmap
import sys
from pathlib import Path

import cffi

# This file exists once every function has been found, so a later failure is the code's own.
LOADED = "loaded"


def main(requests: list[list]) -> None:
    ffi = cffi.FFI()
    for function in {request[1] for request in requests}:
        ffi.cdef(f"void {function}(const void *, size_t, void *, size_t);")
    functions = [getattr(ffi.dlopen(library), function) for library, function, *_ in requests]
    Path(LOADED).touch()
    for function, (*_, rows_file, count, out_file, width) in zip(functions, requests, strict=True):
        with open(rows_file, "rb") as rows, open(out_file, "r+b") as out:
            # Results go straight to the file, so that those before a crash are kept.
            results = ffi.from_buffer(mmap.mmap(out.fileno(), 0))
            function(ffi.from_buffer(rows.read()), count, results, width)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
