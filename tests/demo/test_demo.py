import json
import os
import pty
import re
import subprocess
import sys
from urllib.parse import urljoin

import httpx2
from PIL import Image

from tests.broker.deployment import REID
from tests.broker.tools import eventually
from tests.console.processes import LINK, ONE_THREAD


def test_away_from_a_terminal_the_demo_ends_by_itself_with_a_score_and_a_picture(tmp_path):
    out = tmp_path / "reid-demo"
    out.mkdir()
    (out / "links.jsonl").write_text("left by an earlier run\n")
    environment = os.environ | ONE_THREAD
    done = subprocess.run([REID, "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)

    assert "simulated" in done.stdout
    # With no link at all, IDF1 is under 45 here.
    assert float(re.search(r"IDF1 ([\d.]+)", done.stdout)[1]) > 70
    links = [json.loads(line) for line in (out / "links.jsonl").read_text().splitlines()]
    assert len({link["camera"] for link in links if link["reason"] == "match"}) == 6
    assert len(Image.open(out / "identities.png").getcolors(2**24)) > 10_000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["reid-demo"]


def test_at_a_terminal_it_goes_on_live_behind_the_console(tmp_path):
    # A shorter day than the demo's own, which the test above plays.
    script = (
        "import reid_services.demo.play as play; play.SCORED_S = 30; from reid_services.cli.main import main; main()"
    )
    ours, theirs = pty.openpty()
    log, scratch = tmp_path / "log", tmp_path / "scratch"
    scratch.mkdir()
    environment = os.environ | ONE_THREAD | {"TMPDIR": str(scratch), "BROWSER": "true"}
    with log.open("w") as errors:
        command = [sys.executable, "-c", script, "demo", "--port", "0"]
        process = subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=theirs, stdout=theirs, stderr=errors)
    try:
        link = eventually(lambda: process.poll() or re.search(LINK, log.read_text()), "the console", 400)[0]
        with httpx2.Client(follow_redirects=True, timeout=120, trust_env=False) as browser:
            assert browser.get(link).url.path == "/review"
            url = urljoin(link, "/api/links")
            eventually(
                lambda: any(each["start"] > "2027-01-04T09:00:30" for each in browser.get(url).json()["links"]), "life"
            )
        process.terminate()
        assert process.wait(120) == 0, log.read_text()
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert not list(scratch.glob("reid-*"))
