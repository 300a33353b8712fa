"""Running `reid` as a user does, and measuring it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

REID = str(Path(sys.executable).with_name("reid"))
# A child's peak memory starts from its parent's, so each command is started by a small process of its own.
_LAUNCHER = """
import os, signal, sys
child = os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:])
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
_, status, usage = os.wait4(child, 0)
open(sys.argv[1], "w").write(str(usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def launch(folder, *arguments, **options):
    command = [sys.executable, "-S", "-c", _LAUNCHER, folder / "peak", REID, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, **options)


def peak(folder, process):
    """Waits for it, and gives the most memory that it had, in MB."""
    said = process.communicate()[1]
    if process.returncode:
        sys.exit(said.decode())
    return int((folder / "peak").read_text()) / 1024


def measure(*arguments, **options):
    """Seconds, and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        memory = peak(Path(folder), launch(Path(folder), *arguments, **{"stdout": subprocess.DEVNULL} | options))
        return time.perf_counter() - started, memory
