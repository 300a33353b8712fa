"""Whole files through `reid run`."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from reid.simulation.labels import operator_labels
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid_services.cli.main import app
from tests.formats.senders import FILES, json_lines


def run(folder, data, format):
    (folder / "detections").write_bytes(data)
    options = ["--format", format, "--labels", str(folder / "labels"), "--out", str(folder / "links")]
    CliRunner().invoke(app, ["run", str(folder / "detections"), *options], catch_exceptions=False)
    return list(map(json.loads, (folder / "links").read_text().splitlines()))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, known = tmp_path_factory.mktemp("site"), list(simulate(Site(duration_s=200, embedding_width=16)))
    (folder / "labels").write_bytes(json_lines(operator_labels(known, 6)))
    # Only what every format can say: no `end`, and single precision.
    stream = [
        {key: np.float32(value).tolist() if key in ("embedding", "score") else value for key, value in each.items()}
        for each in ({key: value for key, value in each.items() if key != "end"} for each, _ in known)
    ]
    return folder, stream, run(folder, json_lines(stream), "reid")


@pytest.mark.parametrize(("format", "write"), FILES.values(), ids=FILES)
def test_every_format_gives_the_links_that_ours_gives(site, format, write):
    folder, stream, expected = site
    assert any(link["previous"] for link in expected)
    assert run(folder, write(stream), format) == expected
