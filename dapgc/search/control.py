"""What a running search shares with its caller: threads, the signal to stop, progress and checkpoints."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from numpy.typing import DTypeLike, NDArray

from dapgc.options import Progress
from dapgc.search.kernel.accumulate import aligned_zeros

Outcome = TypeVar("Outcome")

_SPANS_PER_THREAD = 3


class Stopped(Exception):
    """Unwinds a search to its last finished step."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.in_a_job = False
        self.memory: dict[str, NDArray] = {}
        self.last: dict[str, NDArray] = {}


@dataclass
class Control:
    """`deadline` is on the clock of `time.monotonic`."""

    threads: int = 1
    stop: threading.Event = field(default_factory=threading.Event)
    deadline: float | None = None
    report: Callable[[Progress], None] = lambda progress: None

    def __post_init__(self) -> None:
        self.ran_out_of_time, self._stoppable = False, True
        self._pool = ThreadPoolExecutor(max(1, self.threads - 1))
        self._own = _ThreadState()

    def close(self) -> None:
        self._pool.shutdown()

    @property
    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else self.deadline - time.monotonic()

    @contextmanager
    def unstoppable(self) -> Iterator[None]:
        """For the short steps without which there is no model at all."""
        self._stoppable = False
        try:
            yield
        finally:
            self._stoppable = True

    def check(self) -> None:
        self.ran_out_of_time = self.seconds_left <= 0
        if self._stoppable and (self.stop.is_set() or self.ran_out_of_time):
            raise Stopped

    def interleave(
        self, jobs: Iterable[Iterator[None]], meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        """Run generators to their ends on all threads, passing them round at each yield.

        This thread calls `meanwhile` between its turns. Jobs that a shared job starts stay on its thread.
        """
        waiting = deque(jobs)
        threads = min(self._free_threads, len(waiting))

        def work(between: Callable[[], None]) -> None:
            was_in_a_job, self._own.in_a_job = self._own.in_a_job, self._own.in_a_job or threads > 1
            try:
                take_turns(between)
            finally:
                self._own.in_a_job = was_in_a_job

        def take_turns(between: Callable[[], None]) -> None:
            while True:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                for _ in job:
                    waiting.append(job)
                    break
                between()
                self.check()

        helpers = [self._pool.submit(work, lambda: None) for _ in range(threads - 1)]
        try:
            work(meanwhile)
        except BaseException:
            waiting.clear()
            wait(helpers)
            raise
        for helper in helpers:
            helper.result()

    def map(self, function: Callable[..., Outcome], *arguments: Sequence) -> list[Outcome]:
        """Like `map`, on all threads."""
        if min(self._free_threads, len(arguments[0])) <= 1:
            self.check()
            return list(map(function, *arguments))
        outcomes: dict[int, Outcome] = {}

        def job(index: int, each: tuple) -> Iterator[None]:
            outcomes[index] = function(*each)
            yield from ()

        self.interleave(job(index, each) for index, each in enumerate(zip(*arguments, strict=True)))
        return [outcomes[index] for index in range(len(outcomes))]

    def spans(self, count: int, worth: float, per_thread: int = _SPANS_PER_THREAD) -> list[tuple[int, int]]:
        """`range(count)` in at most `worth` parts, by the free threads. No result may depend on them."""
        threads = self._free_threads
        parts = min(count, int(worth), threads * per_thread) if threads > 1 else 1
        parts = max(parts if parts < threads else parts - parts % threads, 1)
        return list(pairwise(count * part // parts for part in range(parts + 1)))

    def scratch(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
        """This thread's array of that name, as it last left it. Fresh memory would cost page faults."""
        last = self._own.last.get(name)
        if last is None or last.shape != shape:
            memory, size = self._own.memory.get(name), math.prod(shape)
            if memory is None or len(memory) < size:
                memory = self._own.memory[name] = aligned_zeros((size * 3 // 2,), dtype)
            last = self._own.last[name] = memory[:size].reshape(shape)
        return last

    @property
    def _free_threads(self) -> int:
        return 1 if self._own.in_a_job else self.threads
