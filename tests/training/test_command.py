"""`reid finetune`, as a user runs it."""

import json
import os
import signal

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from reid.embedding.network import network_for
from reid.embedding.selftest import agreement
from reid.embedding.tuned import Tuned
from reid.settings import Settings
from reid.simulation.crops import photograph, random_scene, varied_crops
from reid.simulation.pedestrians import random_pedestrian
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid.training import batches
from reid.training.trainer import Trainer
from reid_services.cli.main import app


@pytest.fixture(autouse=True)
def small(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "PEOPLE", 4)


def reid(command):
    return CliRunner().invoke(app, command.split())


def interrupted(command, monkeypatch):
    """As if Ctrl-C were pressed during the first step."""
    step = Trainer._step
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_step", lambda self: os.kill(os.getpid(), signal.SIGINT) or step(self))
        return reid(command)


def test_a_labelled_folder_gives_a_network_after_a_stop_and_a_resume(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    scenes, people = [random_scene(rng) for _ in range(3)], [random_pedestrian(rng) for _ in range(12)]
    (tmp_path / "crops").mkdir()
    for number, person in enumerate(people, 1):
        for camera, scene in enumerate(scenes):
            Image.fromarray(photograph(rng, scene, person)).save(f"crops/{number:04}_c{camera}.jpg")
    command = "finetune crops --steps 3 --network fast --device cpu"
    stopped = interrupted(command, monkeypatch)
    assert (stopped.exit_code, "27 crops of 9 people" in stopped.stderr) == (130, True)
    assert "give --resume" in str(reid(command).exception)

    finished = reid(command + " --resume")
    assert finished.exit_code == 0, finished.exception
    assert all(words in finished.stdout for words in ("before: rank-1", "after:  rank-1", "after 3 steps"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["crops", "network.safetensors"]
    assert "a worker may depend on it" in str(reid(command).exception)

    crops = np.stack(list(varied_crops(8)))
    plain = Tuned.load(tmp_path / "network.safetensors").eval()(torch.from_numpy(crops)).detach().numpy()
    assert agreement(plain, network_for(Settings(network="network.safetensors", device="cpu")).embed(crops)) > 0.95


def test_a_workers_state_is_trained_on(tmp_path, monkeypatch):
    stream = list(simulate(Site(duration_s=200, track_s=(1, 2))))
    firsts, labels = {}, []
    for detection, person in stream:
        side = {key: detection[key] for key in ("camera", "track", "time")}
        if firsts.setdefault(person, side)["camera"] != side["camera"]:
            labels.append({"a": firsts[person], "b": side, "same": True})
    for name, lines in (("detections", [detection for detection, _ in stream]), ("labels", labels)):
        (tmp_path / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert reid("run detections --labels labels --state state --out links --network fast").exit_code == 0

    assert "has no crops" in str(reid("finetune --state state --site elsewhere").exception)
    stopped = interrupted("finetune --state state --network fast --device cpu", monkeypatch)
    assert stopped.exit_code == 130, stopped.exception
    assert "Held out, before: rank-1" in stopped.stderr
    assert (tmp_path / "network.safetensors.checkpoint").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give one of"),
        (". --state .", "give one of"),
        (". --minutes 0", "above 0"),
        (". --minutes nan", "above 0"),
        (". --out net.onnx", "ends in .safetensors"),
        (". --out absent/net.safetensors", "a folder that exists"),
        (". --resume", "nothing to resume"),
        ("absent", "not a folder"),
        (".", "found no pictures"),
        ("--state .", "not a state folder"),
    ],
)
def test_mistakes_are_named(words, message):
    assert message in str(reid(f"finetune {words}").exception)
