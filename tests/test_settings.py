import pytest

from reid.errors import ReidError
from reid_services.settings import load_settings


def test_flags_override_variables_which_override_the_file(tmp_path, monkeypatch):
    config = tmp_path / "reid.toml"
    config.write_text(
        "min_probability = 0.6\ntrack_gap = 5\nprefix = 'a'\n[cameras.dock]\nmin_score = 0.4", "utf-8-sig"
    )
    monkeypatch.setenv("REID_TRACK_GAP", "7")
    monkeypatch.setenv("REID_PREFIX", "b")
    settings = load_settings(config, prefix="c", weights=None)
    assert (settings.min_probability, settings.track_gap, settings.prefix) == (0.6, 7, "c")
    assert settings.cameras["dock"].min_score == 0.4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min_probabilty = 0.6", "did you mean 'min_probability'"),
        ("[cameras.dock]\nmin_hight = 3", "did you mean 'min_height'"),
        ("min_probability = 60", "min_probability"),
        ("timezone = 'Mars/Olympus'", "no time zone"),
        ("distance = 'euclid'", "kissme"),
        ("min_probability = ", "line 1|end of document"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "reid.toml").write_text(text)
    with pytest.raises(ReidError, match=cause):
        load_settings(tmp_path / "reid.toml")


def test_an_unknown_variable_is_only_a_warning(monkeypatch, caplog):
    monkeypatch.setenv("REID_SERVICE_HOST", "10.0.0.1")
    assert load_settings().prefix == "reid"
    assert "REID_SERVICE_HOST" in caplog.text
