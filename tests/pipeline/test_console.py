import io
import logging
import signal
import sys

import pytest
from rich.console import Console
from snakemake_interface_logger_plugins.common import LogEvent

from unclump import ROOT, cli
from unclump.pipeline import events
from unclump.pipeline.console import STOPPED, Display, LogHandler, stage_of
from unclump.pipeline.events import Event, events_file, failure_report, read_events, send
from unclump.project.paths import RUN_LOG

pytestmark = pytest.mark.usefixtures("in_empty_folder")


class Screen:
    """A display that prints to a string, and whose clock the test sets."""

    def __init__(self):
        self.now = 0
        self.text = io.StringIO()
        self.display = Display(Console(file=self.text, get_time=lambda: self.now))

    def progress(self, now, stage, job, *fields):
        self.now = now
        self.display.show(stage, job, Event("progress", *fields))
        return self.display.status()


def test_time_remaining_counts_every_planned_batch():
    screen = Screen()
    for job in "ab":
        screen.display.plan("Counting", job, 100)
    screen.progress(50, "Counting", "a", "", 10, 100)
    assert screen.progress(70, "Counting", "a", "", 50, 100) == "Counting 25%, 0:01:15 remaining"
    screen.progress(80, "Counting", "a", "", 100, 100)
    assert screen.progress(99, "Counting", "b", "", 100, 100) == ""


def test_the_teachers_speed_is_not_taken_for_that_of_training():
    screen = Screen()
    status = screen.progress(0, "Training m", "a", "Outlining with SAM 2", 1, 20)
    assert status == "Training m (Outlining with SAM 2) 5%"
    screen.progress(30, "Training m", "a", "Training", 10, 1000)
    status = screen.progress(39, "Training m", "a", "Training", 100, 1000)
    assert status == "Training m 10%, 0:01:30 remaining"


def test_a_warning_is_shown_once_as_written_and_a_flood_is_cut_short():
    screen = Screen()
    for number in [0, *range(500)]:
        screen.display.show("Reading", "a", Event("warning", f"[red]:smile: {number}"))
    lines = screen.text.getvalue().splitlines()
    assert lines[:2] == ["Warning: [red]:smile: 0", "Warning: [red]:smile: 1"]
    assert len(lines) == 11 and f"more in {RUN_LOG}" in lines[-1]


def test_a_methods_rules_get_their_stages_from_their_names():
    assert stage_of("mser_binary_svm", {"model": "m"}) == "Training the model m"
    assert stage_of("isoo_predict", {"model": "m", "batch": "1"}) == "Counting with the model m"
    assert stage_of("export", {"model": "m", "batch": "1"}) == "Writing the results"


def test_each_event_arrives_once_and_only_when_complete(monkeypatch):
    monkeypatch.setenv("UNCLUMP_LOG", "a.log")
    send(note := Event("note", "größe\nµ"))
    with events_file("a.log").open("a") as file:
        file.write('["note"')
    first, offset = read_events(events_file("a.log"))
    assert first == [note] and read_events(events_file("a.log"), offset) == ([], offset)


def test_only_the_problems_of_each_jobs_last_try_are_reported_and_once(monkeypatch):
    tries = {"a": ["first", "shared"], "b": ["shared"], "c": ["mended", None]}
    for log, problems in tries.items():
        monkeypatch.setenv("UNCLUMP_LOG", log)
        for problem in problems:
            send(Event("start"))
            if problem:
                send(Event("problem", problem))
    assert failure_report().splitlines()[1:] == ["  - shared"]
    events.clear_events()
    assert failure_report() == ""


STARTED = [("", {"event": LogEvent.WORKFLOW_STARTED}), ("2 jobs", {"event": LogEvent.RUN_INFO})]
JOB = {"event": LogEvent.JOB_INFO, "jobid": 1, "rule_name": "evaluate", "wildcards": {}}
JOB = ("", JOB | {"log": ["a.log"]})
FAILED = ("", {"event": LogEvent.JOB_ERROR, "jobid": 1})
FINISHED = ("", {"event": LogEvent.JOB_FINISHED, "job_id": 1})
SILENT_END, ERROR = ("", {"is_last": True}), ("It failed", {"event": LogEvent.ERROR})


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([("Unlocked", {})], "Unlocked"),
        (STARTED[:1], "Nothing to be done"),
        ([STARTED[0], ERROR], "It failed"),
        ([*STARTED, JOB, ERROR], "  - It failed"),
        ([*STARTED, JOB, FAILED, JOB, FINISHED, SILENT_END], "Scoring\nFinished."),
        ([*STARTED, JOB, FAILED, SILENT_END, ERROR], "lack of memory or time; see a.log"),
        ([*STARTED, JOB, FINISHED, SILENT_END, ERROR], STOPPED),
        ([*STARTED, JOB, "Ctrl-C", FAILED, SILENT_END, ERROR], STOPPED),
        ([*STARTED, JOB, FAILED, ("x\n" * 40, {"is_last": True}), ERROR], "and 10 more\nx\n"),
    ],
)
def test_the_last_lines_say_how_the_run_ended(records, expected, capsys, monkeypatch):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    handler = LogHandler(None, None)
    for record in records:
        if record == "Ctrl-C":
            with pytest.raises(KeyboardInterrupt):
                handlers[signal.SIGINT]()
        else:
            handler.handle(logging.makeLogRecord({"msg": record[0]} | record[1]))
    handler.close()
    assert expected in capsys.readouterr().err
    assert RUN_LOG.exists() == (STARTED[1] in records)


def test_the_slurm_profile_is_found_and_the_users_arguments_come_last():
    ours, others = cli.run_parser().parse_known_args(["prepare", "--profile", "slurm", "-k"])
    arguments = cli.snakemake_arguments(others, ours.profile, ours.retrain)
    assert f"--profile={ROOT / 'profiles/slurm'}" in arguments and "--cores" not in arguments
    assert arguments[-2:] == ["prepare", "-k"]


def test_windows_is_told_at_once_to_use_wsl(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match="WSL"):
        cli.run([])
