"""What `unclump run` shows: stages, progress, decisions, warnings, and how the run ended.

The console is a Snakemake logger plugin. Snakemake tells it which jobs start, finish and fail,
and it reads those jobs' events for the rest. Snakemake's own messages go to the run's log.
"""

import logging
import signal
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from unclump.core.errors import InputError
from unclump.core.samples import read_manifest
from unclump.methods import METHODS
from unclump.pipeline.events import Event, events_file, read_events, read_summaries
from unclump.project.paths import RUN_LOG

# What the user is told while a rule runs. `stage_of` knows the rest.
STAGES = {
    "download_dataset": "Downloading {name}",
    "make_dataset": "Making the dataset {name}",
    "check_environment": "Checking the environments",
    "list_passed_over": "Listing the files",
    "read_samples": "Reading the annotations",
    "draw_annotations": "Reading the annotations",
    "find_cell_size": "Finding the cells' size for the model {model}",
    "find_tissue": "Finding the tissue",
    "pretrain_corpus": "Preparing the images of {name}",
    "pretrain_base": "Pretraining the base",
    "heatmap_teacher": "Fetching the teacher of {model}",
    "isoo_back_transform": "Outlining with the model {model}",
    "measure": "Measuring the objects that the model {model} found",
    "evaluate": "Scoring",
    "compare_models": "Scoring",
    "mser_precision_recall": "Scoring",
}
STOPPED = "Stopped. Run the same command again to go on."
MOST_WARNINGS, MOST_NOTES_PER_STAGE, MOST_PROBLEM_LINES = 10, 6, 30
POLL_SECONDS = 0.25
# Where the output is a file, progress is printed as lines, ever less often.
FIRST_SECONDS_BETWEEN_LINES, SLOWING = 5, 1.5


def stage_of(rule: str, wildcards: Mapping[str, str]) -> str:
    """A method's rules are named after it. Those that take a batch predict, and others train."""
    if rule in STAGES:
        return STAGES[rule].format(**wildcards)
    if rule.startswith(tuple(f"{method}_" for method in METHODS)):
        doing = "Counting with" if "batch" in wildcards else "Training"
        return f"{doing} the model {wildcards['model']}"
    if rule.startswith("paper_"):
        return "Drawing the papers' figures and tables"
    return "Writing the results"


class Display:
    """Headings, notes and warnings, and below them a bar for each stage that is under way."""

    def __init__(self, console: Console) -> None:
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            speed_estimate_period=600,
            disable=not console.is_terminal,
        )
        self._spinner = self.bars.add_task("Checking the files, and planning the run", total=None)
        self._tasks: dict[str, TaskID] = {}
        self._parts: dict[str, str] = {}
        self._counts: defaultdict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
        self._shown: set[tuple[str, str]] = set()
        self._lines: Counter[str] = Counter()
        self._heading = ""
        self._pause: float = FIRST_SECONDS_BETWEEN_LINES
        self._due = time.monotonic() + self._pause

    def print(self, text: str) -> None:
        self.bars.console.print(text, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def plan(self, stage: str, job: str, total: int) -> None:
        """Count a job that has yet to start, so that the time remaining is the whole stage's."""
        self._counts[stage][job] = 0, total

    def begin(self, stage: str) -> None:
        self.bars.update(self._spinner, description=stage)
        if self._is_new("stages", stage):
            self._head(stage)

    def show(self, stage: str, job: str, event: Event) -> None:
        if event.kind == "progress":
            self._advance(stage, job, event)
        elif event.kind == "warning" and self._is_new("warnings", event.text):
            self._print_at_most(MOST_WARNINGS, "warnings", f"Warning: {event.text}")
        elif event.kind == "note" and self._is_new(stage, event.text):
            self._head(stage)
            indented = "  " + event.text.replace("\n", "\n  ")
            self._print_at_most(MOST_NOTES_PER_STAGE, stage, indented)

    def status(self) -> str:
        """The bars as one line of text."""
        return "; ".join(_as_text(task) for task in self.bars.tasks[1:] if task.visible)

    def refresh(self) -> None:
        status, now = self.status(), time.monotonic()
        self.bars.update(self._spinner, visible=not status)
        if not status:
            self._due = now + self._pause
        elif now > self._due and not self.bars.console.is_terminal:
            self._pause *= SLOWING
            self._due = now + self._pause
            self.print(f"  {status}")

    def _advance(self, stage: str, job: str, event: Event) -> None:
        """A stage can have parts, such as a teacher's outlining, each with a speed of its own."""
        if self._parts.get(stage) != event.text:
            if stage in self._tasks:
                self.bars.remove_task(self._tasks[stage])
            title = stage if stage.startswith(event.text) else f"{stage} ({event.text})"
            self._parts[stage], self._tasks[stage] = event.text, self.bars.add_task(title)
        self._counts[stage][job] = event.done, event.total
        done, total = map(sum, zip(*self._counts[stage].values(), strict=True))
        self.bars.update(self._tasks[stage], completed=done, total=total, visible=done < total)

    def _is_new(self, topic: str, text: str) -> bool:
        """Several jobs may read one file, and each warns about it."""
        is_new = (topic, text) not in self._shown
        self._shown.add((topic, text))
        return is_new

    def _head(self, stage: str) -> None:
        if stage != self._heading:
            self._heading = stage
            self.print(stage)

    def _print_at_most(self, most: int, topic: str, text: str) -> None:
        self._lines[topic] += 1
        if self._lines[topic] <= most:
            self.print(text)
        elif self._lines[topic] == most + 1:
            self.print(f"  There are more in {RUN_LOG}")


def _as_text(task: Task) -> str:
    text = f"{task.description} {task.percentage:.0f}%"
    seconds = task.time_remaining
    return text if seconds is None else f"{text}, {timedelta(seconds=seconds)} remaining"


@dataclass
class Job:
    """`offset` is how much of its events file has been shown."""

    stage: str
    log: str
    state: LogEvent = LogEvent.JOB_INFO
    offset: int = 0


@dataclass
class Ending:
    """What is known of how the run ended. `message` is from the Snakefile's last hook."""

    message: str | None = None
    errors: list[str] = field(default_factory=list)
    was_interrupted: bool = False

    def describe(self, failed_logs: list[str]) -> str:
        if not self.errors and not self.was_interrupted:
            return self.message or "Finished."
        # After SIGTERM, Snakemake waits for its jobs, and then fails though none of them has.
        if self.was_interrupted or (self.message == "" and not failed_logs):
            return STOPPED
        killed = "a job was killed, perhaps for lack of memory or time; see {}"
        causes = list(map(killed.format, failed_logs)) or self.errors[:1]
        lines = (self.message or InputError(*causes).report()).splitlines()
        if (extra := len(lines) - MOST_PROBLEM_LINES) > 0:
            lines[MOST_PROBLEM_LINES - 1 : -1] = [f"  - and {extra} more"]
        return "\n".join(["", *lines, f"The whole log is {RUN_LOG}"])


class LogHandler(LogHandlerBase):
    """Snakemake makes this, calls `emit` from a thread of its own, and closes it last."""

    writes_to_stream = has_filter = True
    writes_to_file = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.display = Display(Console(stderr=True))
        self.ending = Ending()
        self.jobs: dict[int, Job] = {}
        self.is_executing = False  # and not drawing a graph, say, or unlocking
        self.unlogged: list[str] = []
        self.log: TextIO | None = None  # opened only if jobs run, so that the last run's log stays
        self.is_closed, self.busy = threading.Event(), threading.Lock()
        signal.signal(signal.SIGINT, self._on_interrupt)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with self.busy:
                self._handle_event(record)
        except Exception:  # which would end Snakemake's logging thread, and hide how the run ends
            self.handleError(record)

    def _handle_event(self, record: logging.LogRecord) -> None:
        event, fields = getattr(record, "event", None), vars(record)
        if event == LogEvent.WORKFLOW_STARTED:
            self.is_executing = True
            self.display.bars.start()
        elif event == LogEvent.RUN_INFO and not self.log:
            RUN_LOG.parent.mkdir(parents=True, exist_ok=True)
            self.log = RUN_LOG.open("w", buffering=1, encoding="utf-8", errors="replace")
            threading.Thread(target=self._poll, daemon=True).start()
        elif event == LogEvent.JOB_INFO and fields["log"]:
            job = Job(stage_of(fields["rule_name"], fields["wildcards"]), fields["log"][0])
            self.jobs.setdefault(fields["jobid"], job).state = event
            self.display.begin(job.stage)
        elif event in (LogEvent.JOB_FINISHED, LogEvent.JOB_ERROR):
            if ended := self.jobs.get(fields["jobid" if "jobid" in fields else "job_id"]):
                ended.state = event
                self._read_events([ended])
        elif event == LogEvent.ERROR:
            self.ending.errors.append(record.getMessage())
        elif "planned" in fields:
            self._plan(fields["planned"])
        elif "is_last" in fields:
            self.ending.message = record.getMessage()
        if event != LogEvent.SHELLCMD and (text := self.format(record)):
            self._write_log(text)

    def close(self) -> None:
        if self.is_closed.is_set():
            return
        self.is_closed.set()
        with self.busy:  # on a cluster, a job's last events can appear after it has ended
            self._read_events(self.jobs.values())
        self.display.bars.stop()
        if self.log:
            failed = [job.log for job in self.jobs.values() if job.state == LogEvent.JOB_ERROR]
            self.display.print(self.ending.describe(failed))
            self.log.close()
        elif self.is_executing and self.ending == Ending():
            self.display.print(f"Nothing to be done: the results are up to date.{read_summaries()}")
        elif self.unlogged:
            self.display.print("\n".join(self.unlogged))

    def _plan(self, jobs: Iterable[Any]) -> None:
        for job in jobs:
            if manifest := job.input.get("batch"):
                stage = stage_of(job.rule.name, job.wildcards_dict)
                self.display.plan(stage, str(job.log[0]), len(read_manifest(Path(manifest))))

    def _poll(self) -> None:
        while not self.is_closed.wait(POLL_SECONDS):
            with self.busy:
                self._read_events(j for j in self.jobs.values() if j.state == LogEvent.JOB_INFO)
                self.display.refresh()

    def _read_events(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            events, job.offset = read_events(events_file(job.log), job.offset)
            for event in events:
                self.display.show(job.stage, job.log, event)
                if event.kind in ("note", "warning"):
                    self._write_log(event.text)

    def _write_log(self, text: str) -> None:
        self.unlogged.append(text)
        if self.log:
            print(*self.unlogged, sep="\n", file=self.log)
            self.unlogged.clear()

    def _on_interrupt(self, *_: object) -> None:
        """Snakemake takes KeyboardInterrupt as its signal to stop the jobs."""
        self.ending.was_interrupted = True
        raise KeyboardInterrupt
