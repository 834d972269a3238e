"""What every suite shares: results, tables, timing and trained models."""

import hashlib
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from dapgc.lowering import size_of
from dapgc.model import Model, model_file
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.search.warm_up import warm_up
from dapgc.table import Table, read_table, table_from_arrays
from dapgc.training import train_model

CACHE = Path(__file__).parent.parent / "build" / "benchmarks"
TABLES = (
    *("pendigits", "optdigits", "satimage", "shuttle", "wdbc"),
    *("magic", "adult", "usps", "letter", "connect-4", "mnist"),
    *("bank-marketing", "occupancy", "credit-g", "titanic"),
)
THREADS = 2
# The parts of the package that cannot change a trained model.
_AFTER_TRAINING = ("api", "cli", "emit", "estimator.py", "predictor", "verify", "views")
DAPGC = (sys.executable, "-m", "dapgc")


@dataclass(frozen=True)
class Result:
    """One measured figure, with the bound that it aims for if it has one."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return bool(too_low or (self.at_most is not None and self.value > self.at_most))


def table_path(data: Path, name: str, part: str) -> Path:
    """`part` is "train" or "test"."""
    return data / f"{name}.{part}.csv.gz"


def read_split(data: Path, name: str) -> tuple[Table, Table]:
    train = read_table(table_path(data, name, "train"))
    return train, read_table(table_path(data, name, "test"), like=train.schema)


def gametes_split(data: Path, seed: int) -> tuple[Table, Table]:
    """A random 70/30 split, with the columns shuffled so that the predictive pair can be anywhere."""
    table, rng = read_table(data / "gametes.csv.gz"), np.random.default_rng(seed)
    X, rows = table.rows()[:, rng.permutation(len(table.columns))], rng.permutation(len(table))
    shuffled, cut = table_from_arrays(X, table.classes), len(table) * 7 // 10
    return shuffled.take(rows[:cut]), shuffled.take(rows[cut:])


def best_seconds(call: Callable[[], object], repeats: int = 5, number: int = 1) -> float:
    """The fastest of several timings, after one call to warm up."""
    call()
    return min(timeit.repeat(call, repeat=repeats, number=number)) / number


def run_command(command: Sequence[str | Path], folder: Path | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes of a command, which must succeed."""
    with tempfile.TemporaryFile() as errors, tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        # A child of this process would inherit its peak, so GNU time does the measuring.
        timed = ["time", "-f", "%M", "-o", peak.name, *map(str, command)]
        status = subprocess.run(timed, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors).returncode
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise RuntimeError(f"{command} failed: {errors.read().decode()[-500:]}")
        return seconds, int(peak.read()) / 1024


def compile_wait(command: Sequence[str | Path], folder: Path) -> float:
    """The seconds of a run with an empty cache, less those of the same run again."""
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (run_command(["env", f"NUMBA_CACHE_DIR={empty}", *command], folder)[0] for _ in range(2))
    return cold - warm


def timed(table: Table, options: TrainOptions) -> tuple[float, Model]:
    """The seconds of one training, with its loops already compiled, and its model."""
    warm_up(options.method)
    start = time.perf_counter()
    model = train_model(table, options)
    return time.perf_counter() - start, model


@cache
def timed_and_kept(data: Path, name: str, **settings: Any) -> tuple[float, Model]:
    """Each process takes its own timing, and leaves the model for `trained`."""
    return _keep(data, name, TrainOptions(**settings))


def trained(data: Path, name: str, max_bytes: int | None = None, **settings: Any) -> Model:
    """A model, trained once for each version of the table and of the code. `settings` are options."""
    options = TrainOptions(max_bytes=max_bytes, **settings)
    path = _kept_path(data, name, options)
    if not path.exists():
        _keep(data, name, options)
    return model_file.load(path)


def _keep(data: Path, name: str, options: TrainOptions) -> tuple[float, Model]:
    seconds, model = timed(read_table(table_path(data, name, "train")), options)
    CACHE.mkdir(parents=True, exist_ok=True)
    model_file.save(model, _kept_path(data, name, options))
    return seconds, model


def _kept_path(data: Path, name: str, options: TrainOptions) -> Path:
    inputs = [_CODE, repr(replace(options, threads=None)).encode()]
    digest = hashlib.sha256(b"".join([*inputs, table_path(data, name, "train").read_bytes()]))
    return CACHE / f"{name}-{digest.hexdigest()[:16]}.json"


def _training_code() -> bytes:
    package = Path(str(files("dapgc")))
    own = (
        path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in _AFTER_TRAINING
    )
    return b"".join(path.read_bytes() for path in [*sorted(own), files("dapgc.runtime") / "values.py"])


# Read as the code is imported, so that an edit during a run cannot file old models under the new code.
_CODE = _training_code()


def held_out(data: Path, name: str, model: Model) -> Table:
    return read_table(table_path(data, name, "test"), like=model.schema)


def score_and_size(data: Path, name: str, max_bytes: int | None, seed: int = 0) -> tuple[float, int]:
    """On one thread, since callers run these side by side."""
    model = trained(data, name, max_bytes, seed=seed, threads=1)
    return accuracy(model, held_out(data, name, model)), size_of(model)


def side_by_side(function: Callable[..., Any], cases: Iterable[tuple]) -> list[Any]:
    """The function's result for each tuple of arguments, from a process for each core."""
    return Parallel(n_jobs=-1, batch_size=1)(delayed(function)(*case) for case in cases)


def accuracy(model: Model, table: Table) -> float:
    """In percent, on a table that was read like the model's."""
    return 100 * float((Predictor(model).classes(table.rows()) == table.classes).mean())


def by_seed(scores: Iterable[float]) -> str:
    return f"by seed {', '.join(f'{score:.2f}' for score in scores)}"
