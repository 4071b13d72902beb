import json
import os
import signal
import socket
import stat
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory

import psutil
import pytest

from unclump.pipeline.fork_server import CLIENT, HAS_NETWORKS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its jobs")

# Holds a server, as a run does, until its input closes.
RUN = """
import signal
from unclump.pipeline.fork_server import start
print(start(["wave", "not.installed"]), flush=True)
signal.signal(signal.SIGINT, signal.SIG_IGN)
open(0).read()
"""
JOB = """
import json, os, sys, time
facts = {"is_fork": "wave" in sys.modules, "pid": os.getpid(), "place": os.getcwd()}
print(json.dumps(facts | {"mark": os.getenv("MARK")}), flush=True)
exec(sys.argv[1])
"""
WAIT = "try: print('waiting', flush=True); time.sleep(60)\nfinally: print('tidied up')"


@contextmanager
def started_run():
    command = [sys.executable, "-c", RUN]
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, process_group=0) as process:
        process.address = process.stdout.readline().strip()
        yield process


@pytest.fixture(scope="module")
def run():
    with started_run() as process:
        yield process


def start_job(run, folder, code="", threads=1, address=None):
    """The client, in the run's process group, and what its job says of itself."""
    (folder / "job.py").write_text(JOB)
    variables = {"OMP_NUM_THREADS": str(threads), "PYTHONPATH": str(folder), "MARK": "größe 'a'\n"}
    client = Popen(
        [sys.executable, "-IS", CLIENT, address or run.address, "job", code],
        env=os.environ | variables,
        cwd=folder,
        stdout=PIPE,
        stderr=PIPE,
        text=True,
        process_group=run.pid,
    )
    return client, json.loads(client.stdout.readline())


def wait_until_gone(pid):
    for _ in range(600):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
                continue
        return
    pytest.fail("the process is still running")


@pytest.mark.parametrize(
    ("code", "status"), [("", 0), ("sys.exit(3)", 3), ("sys.exit('größe')", 1), ("1 / 0", 1)]
)
def test_a_fork_ends_as_a_new_python_does(run, tmp_path, code, status):
    endings = []
    for address in run.address, tmp_path / "gone":
        client, facts = start_job(run, tmp_path, code, address=address)
        assert facts["is_fork"] == (address == run.address)
        assert (facts["place"], facts["mark"]) == (str(tmp_path), "größe 'a'\n")
        endings.append((client.communicate()[1].splitlines()[-1:], client.returncode))
    assert endings[0] == endings[1] and client.returncode == status


@pytest.mark.parametrize("threads", [1, 2])
def test_a_fork_has_its_jobs_threads_in_libraries_that_the_server_loaded(run, tmp_path, threads):
    pools = "{pool['num_threads'] for pool in threadpoolctl.threadpool_info()}"
    client, facts = start_job(run, tmp_path, f"import threadpoolctl; print({pools})", threads)
    assert facts["is_fork"] and client.stdout.read().strip() == str({threads})
    assert client.communicate()[1] == ""


def test_jobs_after_a_networks_images_are_read_have_torch_and_their_threads(tmp_path, monkeypatch):
    code = "print('torch' in sys.modules, __import__('torch').get_num_threads())"
    with started_run() as run:
        start_job(run, tmp_path, "training.read")[0].communicate()
        monkeypatch.setenv(HAS_NETWORKS, "1")
        assert start_job(run, tmp_path, code)[0].stdout.read() == "False 1\n"
        start_job(run, tmp_path, "training.read")[0].communicate()
        for threads in 1, 2:
            assert start_job(run, tmp_path, code, threads)[0].stdout.read() == f"True {threads}\n"


def test_a_client_that_dies_before_it_asks_does_not_stop_the_server(run, tmp_path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(run.address)
    client, facts = start_job(run, tmp_path)
    assert facts["is_fork"] and client.communicate()[1] == ""


def test_only_its_user_can_reach_the_server(run):
    assert stat.S_IMODE(Path(run.address).parent.stat().st_mode) == 0o700


def test_ctrl_c_lets_a_job_tidy_up_and_fail(run, tmp_path):
    client, _ = start_job(run, tmp_path, WAIT)
    client.stdout.readline()
    os.killpg(run.pid, signal.SIGINT)
    assert client.communicate()[0] == "tidied up\n" and client.returncode == 1


def test_ctrl_c_stops_a_job_that_is_still_waiting_for_the_server():
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as busy:
        busy.bind(address := f"{folder}/socket")
        busy.listen()
        command = [sys.executable, "-IS", CLIENT, address, "job"]
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # tests run with & ignore it
        client = Popen(command, env={"OMP_NUM_THREADS": "1"}, stderr=DEVNULL, preexec_fn=heed)
        with busy.accept()[0] as connection:
            connection.makefile().readline()
            client.send_signal(signal.SIGINT)
            assert client.wait(50) == -signal.SIGINT


def test_killing_a_job_or_its_client_ends_both(run, tmp_path):
    client, facts = start_job(run, tmp_path, WAIT)
    os.kill(facts["pid"], signal.SIGKILL)
    client.communicate()
    assert client.returncode == 128 + signal.SIGKILL
    client, facts = start_job(run, tmp_path, WAIT)
    client.kill()
    assert "tidied" not in client.communicate(timeout=50)[0]
    wait_until_gone(facts["pid"])


def test_the_server_ends_with_a_run_that_is_killed_and_leaves_no_file():
    with started_run() as run:
        (server,) = psutil.Process(run.pid).children()
        run.kill()
    wait_until_gone(server.pid)
    assert not Path(run.address).parent.exists()
