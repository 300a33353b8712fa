"""Fetch the real servers that the tests run, once, into a cache."""

import hashlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

CACHE = user_cache_path("reid-worker-tests")
POM = Path(__file__).with_name("pom.xml")


class UnavailableError(Exception):
    """This machine cannot fetch or run a server."""


def run(*command, cwd=None):
    if not shutil.which(command[0]):
        raise UnavailableError(f"{command[0]} is not installed")
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if result.returncode:
        raise UnavailableError(f"{command[0]} failed: {(result.stdout + result.stderr)[-500:]}")


def cached(name, fill):
    folder, draft = CACHE / name, CACHE / f"{name}.draft"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def kafka_jars():
    def fetch(folder):
        run("mvn", "-B", "-q", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    return cached(f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}", fetch)


def prometheus_programs():
    """The folder with `prometheus` and `promtool`: the installed ones, or Debian's, unpacked without root."""
    if installed := shutil.which("promtool"):
        return Path(installed).parent

    def fetch(folder):
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}/cache"]
        run(*apt, "update")
        run(*apt, "download", "prometheus", cwd=folder)
        for package in folder.glob("*.deb"):
            run("dpkg", "-x", package, folder)
        shutil.rmtree(folder / "lists")

    programs = cached("prometheus", fetch) / "usr/bin"
    run(programs / "promtool", "--version")
    return programs


def or_skip(fetch):
    """CI must never pass by skipping."""
    import pytest

    try:
        return fetch()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def eventually(probe, what, seconds=240):
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return result
