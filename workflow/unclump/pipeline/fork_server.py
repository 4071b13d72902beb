"""Starting local jobs as forks of one Python that has already imported the large libraries.

Imports take most of a small job's time. A job's shell command runs `fork_client.py`, which hands
its arguments, folder, environment and streams to the server, and waits for the exit status.

Forking is safe because the server has one thread and runs no job itself, so CUDA starts only in
a fork. The forks stay in the run's process group, and so get its Ctrl-C.
"""

import atexit
import gc
import json
import multiprocessing
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from unclump import ROOT

CLIENT = Path(__file__).with_name("fork_client.py")
# Snakemake limits OpenMP and BLAS to a job's threads. The last three have separate pools.
BLAS_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS")
OTHER_POOLS = ("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "TIFFFILE_NUM_THREADS")
# In the order in which a run needs them.
PRELOADED = (
    *(f"unclump.pipeline.steps.{name}" for name in ("inference", "measure", "tables", "exports")),
    *("pydantic.validate_call_decorator", "unclump.measuring.image"),
    *(f"unclump.pipeline.steps.{name}" for name in ("experiment", "overlays", "report", "charts")),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
)
# torch is too slow to load for every run. But a core is free during these steps, and jobs that
# need it will follow, if the run has set this variable.
TRAINING_STEPS, HAS_NETWORKS = {"training.read", "training.train"}, "UNCLUMP_HAS_NETWORKS"


def address() -> str:
    """The socket of this run's server, which the first call starts. Empty if there is none.

    macOS's system libraries do not survive a fork.
    """
    if "UNCLUMP_FORK_SERVER" not in os.environ:
        os.environ["UNCLUMP_FORK_SERVER"] = start(PRELOADED) if sys.platform == "linux" else ""
    return os.environ["UNCLUMP_FORK_SERVER"]


def start(modules: Sequence[str]) -> str:
    """Start a server that ends with this process. Its socket takes jobs at once."""
    folder = Path(tempfile.mkdtemp(prefix="unclump-"))  # which only this user can enter
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(folder / "socket"))
        except OSError:  # a socket's path is limited to about 100 characters
            return ""
        listener.listen(socket.SOMAXCONN)
        one_thread = dict.fromkeys(BLAS_POOLS + OTHER_POOLS, "1")
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), *modules],
            env=os.environ | one_thread | {"PYTHONPATH": str(ROOT / "workflow")},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,  # which closes even if this process is killed
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    atexit.register(server.communicate)
    atexit.register(server.terminate)
    return str(folder / "socket")


def serve(listener: socket.socket, modules: Sequence[str]) -> None:
    """Fork for each job, and import the modules in between, until standard input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    gc.disable()
    with suppress(ImportError):
        import_module("numba").njit(lambda: 0)()  # its first function loads the rest of it
    waiting = list(modules)
    while True:
        if waiting:
            with suppress(Exception):  # the job that needs the module reports its fault
                import_module(waiting.pop(0))
        while ready := select.select([listener, sys.stdin], [], [], 0 if waiting else None)[0]:
            if sys.stdin in ready:
                return
            if _start_job(listener):
                waiting.insert(0, "torch")


def _start_job(listener: socket.socket) -> bool:
    """Returns whether torch will soon be needed."""
    with listener.accept()[0] as client, ExitStack() as closing:
        streams = socket.recv_fds(client, 1, 3)[1]
        for stream in streams:
            closing.callback(os.close, stream)
        if not (request := client.makefile().readline()).endswith("\n"):
            return False  # the client was killed
        command, folder, environment = json.loads(request)
        job = listener, client, streams, command, folder, environment
        multiprocessing.get_context("fork").Process(target=_become_job, args=job).start()
    return HAS_NETWORKS in environment and not TRAINING_STEPS.isdisjoint(command)


def _become_job(
    listener: socket.socket,
    client: socket.socket,
    streams: list[int],
    command: list[str],
    folder: str,
    environment: dict[str, str],
) -> None:
    listener.close()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.freeze()
    gc.enable()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv = command
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    if (threads := int(environment.get("OMP_NUM_THREADS", 1))) > 1:
        # The libraries sized their pools of threads as the server loaded them.
        import_module("threadpoolctl").threadpool_limits(threads)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    client.sendall(b".")
    threading.Thread(target=_exit_with, args=[client], daemon=True).start()
    status = _run_module(sys.argv[0])
    sys.stdout.flush()
    client.sendall(bytes([status % 256]))


def _exit_with(client: socket.socket) -> None:
    """Whoever kills the client means to kill the job."""
    client.recv(1)
    os._exit(1)


def _run_module(name: str) -> int:
    """Like `python -m`. Returns the exit status."""
    try:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
            return 1
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def main(descriptor: str, *modules: str) -> None:
    listener = socket.socket(fileno=int(descriptor))
    try:
        serve(listener, modules)
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent)  # in case the run was killed
        gc.freeze()  # or a last collection of garbage would keep the run waiting


if __name__ == "__main__":
    main(*sys.argv[1:])
