"""Run by another installation's Python, so it uses the documented API alone.

The arguments are the threads, a table to warm up on, and pairs of training and test files. It prints the
seconds and the test accuracy for each pair.
"""

import json
import sys
import time

from dapgc import api


def main(threads: str, small: str, *paths: str) -> None:
    options = api.TrainOptions(threads=int(threads))
    api.train(api.read(small), options)
    fits = []
    for train, test in zip(paths[::2], paths[1::2], strict=True):
        table = api.read(train)
        start = time.perf_counter()
        model = api.train(table, options)
        fits.append((time.perf_counter() - start, 100 * api.evaluate(model, test)[0].accuracy))
    print(json.dumps(fits))


if __name__ == "__main__":
    main(*sys.argv[1:])
