"""What every suite shares: results, tables, timing and trained models."""

import hashlib
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from dapgc.lowering import size_in_bytes
from dapgc.model import Model, model_file
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.table import Table, read_table, table_from_arrays
from dapgc.training import train_model

CACHE = Path(__file__).parent.parent / "build" / "benchmarks"
_TRAINING_STAGES = ("table", "encoding", "search", "training")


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


def trained(
    data: Path, name: str, max_bytes: int | None = None, seed: int = 0, threads: int | None = None
) -> Model:
    """A model with default settings, trained once for each version of the code that trains it."""
    source = table_path(data, name, "train")
    package = Path(str(files("dapgc")))
    inputs = [
        source,
        *sorted(path for stage in _TRAINING_STAGES for path in package.glob(f"{stage}/**/*.py")),
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:12]
    path = CACHE / f"{name}-{max_bytes}-{seed}-{digest}.json"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        model_file.save(
            train_model(read_table(source), TrainOptions(seed=seed, threads=threads, max_bytes=max_bytes)),
            path,
        )
    return model_file.load(path)


def accuracy(model: Model, table: Table) -> float:
    """In percent, on a table that was read like the model's."""
    return 100 * float((Predictor(model).classes(table.rows()) == table.classes).mean())


def size(model: Model) -> int:
    return size_in_bytes(model.graph, model.features)
