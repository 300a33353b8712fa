"""`reid run` and the commands beside it, as processes."""

import json
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest

from reid.evaluation.links import score_links
from reid.simulation.labels import operator_labels
from reid.times import read_time
from tests.pipeline import CHANCE, Pipeline, detections, simulated, write_lines

REID = str(Path(sys.executable).with_name("reid"))
STREAM = simulated(duration_s=420, seed=3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "in.jsonl", detections(STREAM))


def reid(line, **options):
    return subprocess.run([REID, *line.split()], capture_output=True, text=True, **options)


def start(line):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([REID, *line.split()], text=True, **pipes)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_each_revision_once(path):
    links, last = parsed(Path(path).read_text()), {}
    for link in links:
        assert link["revision"] == last.get(link["sighting"], 0) + 1
        last[link["sighting"]] = link["revision"]
    clean = Pipeline().play(STREAM)
    assert last.keys() == clean.standing().keys()
    assert score_links(links, STREAM).idf1 > clean.score(STREAM).idf1 - CHANCE


def test_a_file_and_a_pipe_give_the_same_links_and_bad_lines_are_named():
    lines = Path("in.jsonl").read_text().splitlines()
    text = "\ufeff" + "\r\n".join([*lines[:9], "", "{broken", *lines[9:]])
    Path("in.jsonl").write_text(text)
    named, piped = reid("run in.jsonl"), reid("run -", input=text)
    assert (named.returncode, piped.returncode) == (0, 0)
    assert parsed(named.stdout) == parsed(piped.stdout) == json.loads(json.dumps(Pipeline().play(STREAM).links))
    assert "in.jsonl, line 11: not one UTF-8 JSON object" in named.stderr
    assert "1 rejected" in named.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run -", "no usable message"),
        ("run missing.jsonl", "missing.jsonl"),
        ("run in.jsonl --out in.jsonl", "overwrite"),
        ("forget abc --state nowhere", "not a state folder"),
    ],
)
def test_a_run_that_cannot_work_says_why(line, cause):
    result = reid(line, input="rubbish\n")
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_labels_are_taken_at_their_time():
    label = next(each for each in operator_labels(STREAM[:500], 2) if not each["same"]) | {"same": True}
    write_lines(Path("labels.jsonl"), [label])
    links = parsed(reid("run in.jsonl --labels labels.jsonl").stdout)
    decided = next(link["decided_at"] for link in links if link["reason"] == "operator")
    assert 0 <= read_time(decided, None) - read_time(label["time"], None) < 10


def test_a_later_run_goes_on_from_the_state():
    write_lines(Path("first.jsonl"), detections(STREAM[:500]))
    reid("run first.jsonl --state state --out links.jsonl", check=True)
    reid("run in.jsonl --state state --out links.jsonl", check=True)
    assert_each_revision_once("links.jsonl")
    assert reid("run in.jsonl --state state", check=True).stdout == ""
    assert not Path("state/state.db").stat().st_mode & 0o077


def test_kill_9_loses_nothing_and_repeats_nothing():
    rng, out, kills = random.Random(0), Path("links.jsonl"), 0
    out.touch()
    while kills < 4:
        size = out.stat().st_size
        with start("run in.jsonl --state state --out links.jsonl") as worker:
            while worker.poll() is None and out.stat().st_size <= size:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.02))
            worker.kill()
        kills += 1
    reid("run in.jsonl --state state --out links.jsonl", check=True)
    assert_each_revision_once(out)


@pytest.mark.parametrize("full", ["state", "out"])
def test_a_full_disk_loses_nothing(full):
    """No file may grow past a limit. The output is padded so that it meets the limit first, or the state does."""
    limit = 1_500_000 if full == "state" else 100_000_000
    write_lines(Path("first.jsonl"), detections(STREAM[:20]))
    reid("run first.jsonl --state state --out links.jsonl", check=True)
    padding = b" " * (limit - 50_000) if full == "out" else b""
    Path("links.jsonl").write_bytes(padding + Path("links.jsonl").read_bytes())
    line = "run in.jsonl --state state --out links.jsonl"
    result = reid(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert ("the state in" if full == "state" else "too large") in result.stderr
    reid(line, check=True)
    assert_each_revision_once("links.jsonl")


def test_a_live_worker_links_at_once_obeys_commands_keeps_its_folder_and_stops():
    with start("run - --state state --metrics-port 0") as worker:
        try:
            worker.stdin.write(json.dumps(STREAM[0][0]) + "\n")
            worker.stdin.flush()
            link = json.loads(worker.stdout.readline())
            assert "another worker" in reid("run in.jsonl --state state").stderr

            port = next(line for line in worker.stderr if "/metrics" in line).rpartition(":")[2].partition("/")[0]
            assert "reid_detections_total 1.0" in urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()

            reid(f"forget {link['identity']} --state state", check=True)
            assert any(json.loads(line)["reason"] == "forgotten" for line in worker.stdout)
        finally:
            worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0


def test_commands_work_on_a_folder_with_no_worker():
    links = parsed(reid("run in.jsonl --state state", check=True).stdout)
    identity = links[-1]["identity"].encode()
    assert identity in Path("state/state.db").read_bytes()
    reid(f"forget {identity.decode()} --state state", check=True)
    assert not any(identity in path.read_bytes() for path in Path("state").iterdir())
    assert "no identity" in reid(f"forget {identity.decode()} --state state").stderr
    assert {link["reason"] for link in parsed(reid("run in.jsonl --state state").stdout)} == {"forgotten"}

    assert "it keeps" in reid("pin 9999 --state state").stderr
    for line in ("pin", "unpin", "backup saved", "reset --yes"):
        reid(f"{line} --state state", check=True)
    assert "learned nothing" in reid("backup other --state state").stderr
    reid("restore saved --state state", check=True)
    reid("backup prior --as-prior --state state", check=True)
    assert parsed(reid("run in.jsonl --prior prior", check=True).stdout)[20]["model"] > 0


def test_a_state_from_a_later_release_is_refused():
    Path("state").mkdir()
    with closing(sqlite3.connect("state/state.db")) as connection:
        connection.execute("PRAGMA user_version = 999")
    assert "upgrade" in reid("run in.jsonl --state state").stderr
