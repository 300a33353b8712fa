"""The console as users start it."""

import os
import re
import subprocess
from contextlib import contextmanager

from tests.broker.deployment import REID
from tests.broker.tools import eventually

LINK = r"http://127\.0\.0\.1:\d+/sign-in\?code=[\w-]+"
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # Idle threads spin, which starves a busy machine.


@contextmanager
def started(folder, *arguments, until="Ctrl+C", **options):
    """Gives the sign-in link of a `reid` command. It must end cleanly when told to."""
    log = folder / "console.log"
    with log.open("w") as output:
        command, environment = [REID, *arguments, "--port", "0"], os.environ | ONE_THREAD
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=output, **options
        )

    def link():
        assert process.poll() is None, log.read_text()
        return until in log.read_text() and re.search(LINK, log.read_text())

    try:
        yield eventually(link, f"a link in {log}", 400)[0]
        process.terminate()
        assert process.wait(120) == 0, log.read_text()
    finally:
        process.kill()


def printed_link(server):
    return eventually(lambda: server.said(LINK), f"a link in {server.log}")[0]
