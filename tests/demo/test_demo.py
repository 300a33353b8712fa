import json
import os
import re
import subprocess
import sys
from pathlib import Path

from PIL import Image

REID = Path(sys.executable).with_name("reid")


def test_away_from_a_terminal_the_demo_ends_by_itself_with_a_score_and_a_picture(tmp_path):
    out = tmp_path / "reid-demo"
    out.mkdir()
    (out / "links.jsonl").write_text("left by an earlier run\n")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([REID, "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)

    assert "simulated" in done.stdout
    # With no link at all, IDF1 is under 45 here.
    assert float(re.search(r"IDF1 ([\d.]+)", done.stdout)[1]) > 70
    links = [json.loads(line) for line in (out / "links.jsonl").read_text().splitlines()]
    assert len({link["camera"] for link in links if link["reason"] == "match"}) == 6
    assert len(Image.open(out / "identities.png").getcolors(2**24)) > 10_000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["reid-demo"]
