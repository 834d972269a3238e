"""Loads compiled code through cffi and calls it. Run as a script, apart from the verifying process.

Edited code may crash, and a library built with -Ofast changes the floating-point mode of whatever loads it.
"""

import json
import mmap
import sys

import cffi


def main(requests: str) -> None:
    for library, function, rows_file, count, out_file, width in json.loads(requests):
        ffi = cffi.FFI()
        ffi.cdef(f"void {function}(const void *, size_t, void *, size_t);")
        with open(rows_file, "rb") as rows, open(out_file, "r+b") as out:
            # Results go straight to the file, so that those before a crash are kept.
            results = ffi.from_buffer(mmap.mmap(out.fileno(), 0))
            getattr(ffi.dlopen(library), function)(ffi.from_buffer(rows.read()), count, results, width)


if __name__ == "__main__":
    main(sys.argv[1])
