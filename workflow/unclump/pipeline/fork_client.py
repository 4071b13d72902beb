"""`python -IS fork_client.py SOCKET MODULE ...` is `python -m MODULE ...`, in a fork of the server.

It imports next to nothing, so that it starts at once. See `fork_server.py`.
"""

import json
import os
import signal
import socket
import sys

KILLED = 128 + 9


def main(address: str, *command: str) -> int:
    server = socket.socket(socket.AF_UNIX)
    if server.connect_ex(address):
        os.execv(sys.executable, [sys.executable, "-P", "-m", *command])
    socket.send_fds(server, [b"."], [0, 1, 2])
    request = [command, os.getcwd(), dict(os.environ)]  # noqa: PTH109
    server.sendall(json.dumps(request).encode() + b"\n")
    server.recv(1)  # the job has started, so from now on it gets Ctrl-C itself, and tidies up
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    status = server.recv(1)
    return status[0] if status else KILLED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
