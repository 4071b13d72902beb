"""What the readers say of a file, such as that a row was passed over, for the window to show."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines: list[str] = []
        self.thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:  # the background reads other images meanwhile
            self.lines.append(record.getMessage())


@contextmanager
def readers_remarks() -> Iterator[list[str]]:
    logger, collector = logging.getLogger("unclump.io"), _Collector()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(collector)
    try:
        yield collector.lines
    finally:
        logger.removeHandler(collector)
        logger.setLevel(level)
