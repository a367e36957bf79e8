"""Say what is being done, and remember how long it took."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("mcusia")

_HEARTBEAT_SECONDS = 30


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start, done = time.perf_counter(), threading.Event()

        def heartbeat() -> None:
            while not done.wait(_HEARTBEAT_SECONDS):
                log.info("%s: still working after %.0f s", name, time.perf_counter() - start)

        threading.Thread(target=heartbeat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
        elapsed = time.perf_counter() - start
        self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 2)
        log.info("%s: done in %.1f s", name, elapsed)
