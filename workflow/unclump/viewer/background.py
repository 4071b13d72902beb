"""One thread for all that is slow, so that the window stays alive."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile
from typing import Any

from qtpy.QtCore import QCoreApplication, QTimer

from unclump.core.runs import Progress

POLL_MILLISECONDS = 40


class Background:
    """Jobs run in turn. Their callbacks, and `on_tick`, run in the window's thread."""

    def __init__(self, on_tick: Callable[[], None]) -> None:
        self.progress: Progress | None = None
        self.is_cancelled = False
        self._on_tick = on_tick
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Future, Callable[[Future], None]]] = []
        self._timer = QTimer()
        self._timer.timeout.connect(self._poll)
        self._timer.start(POLL_MILLISECONDS)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.stop)

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def run(
        self, job: Callable[[], Any], then: Callable[[Future], None] = lambda _: None
    ) -> Future:
        self._waiting.append((future := self._thread.submit(job), then))
        return future

    def is_due(self, job: Future | None, before: Future | None) -> bool:
        """Whether a job's result is still to come, and is not queued behind the job `before`."""
        ahead = takewhile(lambda waiting: waiting[0] is not before, self._waiting)
        return any(future is job for future, _ in ahead)

    def report(self, progress: Progress) -> bool:
        """A training's progress callback."""
        self.progress = progress
        return not self.is_cancelled

    def stop(self) -> None:
        self.is_cancelled = True
        self._waiting.clear()
        self._on_tick = lambda: None
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _poll(self) -> None:
        while self._waiting and self._waiting[0][0].done():
            future, then = self._waiting.pop(0)
            then(future)
        self._on_tick()
