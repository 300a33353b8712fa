import json
import unicodedata

import pytest

from reid.errors import ReidError
from reid.events import Raw
from reid.settings import CameraRules, Settings
from reid.stages.embedder import Embedder
from reid.store import Store
from reid_services.settings import load_settings

NAME = "Café Süd"
SPELLINGS = [unicodedata.normalize("NFD", NAME), f" {NAME}\t", NAME.replace(" ", "\N{NO-BREAK SPACE}")]


def read(name, track, **settings):
    place = {"camera": name, "track": track, "time": 100}
    messages = {
        "detection": place | {"site": name, "embedding": [1, 2], "score": 0.1},
        "label": {"site": name, "a": place, "b": place | {"time": 5}, "same": True},
        "command": {"site": name, "action": "unpin"},
    }
    stage = Embedder(Settings(**settings), Store(), pytest.fail)
    return stage.handle([Raw(kind, json.dumps(message).encode(), "") for kind, message in messages.items()])


@pytest.mark.parametrize(("name", "track"), list(zip(SPELLINGS, [17, 17.0, "17 "], strict=True)))
def test_names_that_look_the_same_are_the_same(name, track):
    assert read(name, track) == read(NAME, "17")
    assert [event.site for event in read(NAME, "17", cameras={name: CameraRules(min_score=0.5)})] == [NAME] * 2


def test_a_track_with_a_fraction_is_rejected():
    assert "whole number" in read(NAME, 17.5)[0].detail


def test_a_misspelt_choice_is_answered_with_the_choices():
    with pytest.raises(ReidError, match="give one of reid, deepstream, dlstreamer"):
        load_settings(format="DeepStream")
