import pytest

from reid.errors import ReidError
from reid.simulation.labels import DELAY_S, operator_labels
from reid.simulation.site import Site
from reid.simulation.stream import START, simulate
from reid.times import read_time

STREAM = list(simulate(Site(embedding_width=8, posters=2)))
PERSON = {(each["camera"], each["track"]): person for each, person in STREAM}
END = {(each["camera"], each["track"]): read_time(each["time"], None) for each, _ in STREAM}


def sides(label):
    return tuple((label[side]["camera"], label[side]["track"]) for side in "ab")


@pytest.mark.parametrize("wrong", [0, 0.1])
def test_labels_tell_the_truth_but_for_the_chosen_share(wrong):
    labels = operator_labels(STREAM, 100, wrong=wrong)
    truths = [PERSON[a] == PERSON[b] for a, b in map(sides, labels)]
    assert (len(set(map(sides, labels))), sum(truths)) == (100, 50)
    assert sum(label["same"] != truth for label, truth in zip(labels, truths, strict=True)) == 100 * wrong


def test_labels_follow_their_tracks_in_time():
    labels = operator_labels(STREAM, 40, within_s=60, before=START + 300)
    assert [label["time"] for label in labels] == sorted(label["time"] for label in labels)
    for label in labels:
        a, b = sides(label)
        assert a[0] != b[0]
        assert None not in (PERSON[a], PERSON[b])
        assert read_time(label["time"], None) - DELAY_S == max(END[a], END[b]) < START + 300
        assert 0 <= read_time(label["b"]["time"], None) - read_time(label["a"]["time"], None) < 60


def test_asking_for_more_labels_than_there_are_pairs_is_an_error():
    with pytest.raises(ReidError, match="need 5000 matching pairs"):
        operator_labels(STREAM, 10_000)
