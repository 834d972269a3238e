"""What a running search shares with its caller: threads, the signal to stop, progress and checkpoints."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from dapgc.options import Progress

Outcome = TypeVar("Outcome")


class Stopped(Exception):
    """Unwinds a search to its last finished step."""


@dataclass
class Control:
    """`deadline` is on the clock of `time.monotonic`."""

    threads: int = 1
    stop: threading.Event = field(default_factory=threading.Event)
    deadline: float | None = None
    report: Callable[[Progress], None] = lambda progress: None

    def __post_init__(self) -> None:
        self.ran_out_of_time = False
        self._pool = ThreadPoolExecutor(max(1, self.threads - 1))

    def close(self) -> None:
        self._pool.shutdown()

    @property
    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else self.deadline - time.monotonic()

    def check(self) -> None:
        self.ran_out_of_time = self.seconds_left <= 0
        if self.stop.is_set() or self.ran_out_of_time:
            raise Stopped

    def interleave(
        self, jobs: Iterable[Iterator[None]], meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        """Run generators to their ends on all threads, passing them round at each yield.

        This thread calls `meanwhile` between its turns.
        """
        waiting = deque(jobs)

        def work(between: Callable[[], None]) -> None:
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

        helpers = [self._pool.submit(work, lambda: None) for _ in range(min(self.threads, len(waiting)) - 1)]
        try:
            work(meanwhile)
        except BaseException:
            waiting.clear()
            wait(helpers)
            raise
        for helper in helpers:
            helper.result()

    def map(
        self, function: Callable[..., Outcome], *arguments: Iterable, alone: bool = False
    ) -> list[Outcome]:
        """Like `map`, on all threads unless `alone`."""
        outcomes: dict[int, Outcome] = {}

        def job(index: int, each: tuple) -> Iterator[None]:
            outcomes[index] = function(*each)
            yield

        jobs = [job(index, each) for index, each in enumerate(zip(*arguments, strict=True))]
        self.interleave([chain(*jobs)] if alone else jobs)
        return [outcomes[index] for index in range(len(jobs))]
